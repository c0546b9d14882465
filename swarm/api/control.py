"""A person's word on a whole run: resume it, cancel it or purge it."""

import shutil
import threading

from hive.errors import Refusal, require_range
from hive.git import git, try_git
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from swarm.api.summary import paged, summarise
from swarm.engine import fate
from swarm.records.liveness import sole_runner, true_status
from swarm.records.lookup import find_run, run_ids
from swarm.records.record import Record
from swarm.workspace.commits import is_ancestor, resolve, work_refs
from swarm.workspace.places import answers_folder, log_folder
from swarm.workspace.pool import Pool, free_caches

STOP_SECONDS = 60


def prepare_resume(
    record: Record,
    *,
    budget: float | None = None,
    tokens: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> None:
    """Reopen a stopped run, with new limits, for the runner that the caller is about to give it.

    A completed run stays so.
    """
    from swarm.api.start import require_workers
    from swarm.cluster.address import checked_address

    if record.run.status == "completed":
        return
    if any(task.outside_needs for task in record.tasks.values()):
        from swarm.engine.catching_up import take_in_prerequisites

        with sole_runner(record):
            take_in_prerequisites(record, threading.Event())
    with sole_runner(record), record.editing():
        run = record.run
        if budget is not None:
            require_range("budget", budget, 0, 1_000_000)
            run.budget_usd = budget + (run.backlog.carried_usd if run.backlog else 0)
        if tokens is not None:
            require_range("tokens", tokens, 1, 10**13)
            run.budget_tokens = tokens
        if workers is not None:
            run.workflow.workers = workers
        if cluster is not None:
            run.cluster = checked_address(record.repo, cluster)
        require_workers(run.workflow, run.cluster)
        record.reopen()


def end_pauses(record: Record) -> None:
    """A person says that the usage limits no longer hold, as after buying more usage."""
    with record.editing():
        record.run.accounts.pauses, record.run.waiting_until = {}, None


@tool("work resume", "coordinator", slow=True, positional=("run",))
def swarm_resume(session: Session, run: str | None = None) -> Result:
    """Continue a stopped run in the background.

    Args:
        run: By default, the latest.

    Example:
        swarm work resume
    """
    from swarm.api.launch import launch
    from swarm.engine import subagents

    record = Record(session.store, find_run(session.store, run))
    if true_status(record) not in ("running", "completed"):
        prepare_resume(record)
        if not record.run.hosted:
            launch(record)
    if record.run.hosted:
        subagents.resume(record, session.cancelled)
    return paged(summarise(record))


@tool("orchestrate cancel", "coordinator", slow=True, positional=("run",))
def swarm_cancel(session: Session, run: str | None = None) -> Result:
    """Stop a run. Its work is saved, and it can be resumed.

    Args:
        run: By default, the latest.

    Example:
        swarm orchestrate cancel
    """
    record = Record(session.store, find_run(session.store, run))
    if summarise(record)["status"] == "completed":
        raise Refusal("conflict", f"Run {record.run.id} has completed. Land it, or purge it with --force.")
    with record.editing():
        record.run.stopping, record.run.reason = "cancelled", f"{session.name} cancelled it."
    _wind_up(record, STOP_SECONDS, keep_workspaces=True)
    return paged(summarise(record))


def _wind_up(record: Record, wait_seconds: float | None, *, keep_workspaces: bool) -> None:
    """Once its runner has gone, do whatever that left undone."""
    from swarm.config import load_config
    from swarm.engine import recovery
    from swarm.workspace.context import open_context
    from swarm.workspace.saving import put_away

    with (
        sole_runner(record, wait_seconds),
        open_context(record.repo, record.run.id, load_config(record.repo)) as context,
    ):
        recovery.take_over(record, context)
        with record.editing():
            if record.run.status != "completed":
                record.run.stopping = "cancelled"
                record.finish()
        put_away(context, {task.workspace for task in record.tasks.values() if keep_workspaces})


@tool("orchestrate purge", "people", slow=True, positional=("run",))
def swarm_purge(session: Session, run: str | None = None, force: bool = False) -> Result:
    """Remove finished runs: their branch, saved attempts, logs and record. Cells, outcomes and costs stay.

    With no run named, it also frees the workspaces and packages that were kept for later runs and, if
    no run on this machine is live, the sandbox's own package caches.

    A run is finished when it has completed, skipped no saved work, and its commits are on one of your
    branches. Any other is kept, unless you name it and give --force.

    Args:
        run: By default, every finished run.
        force: Remove the named run even if that loses work.

    Example:
        swarm orchestrate purge
    """
    store = session.store
    if force and not run:
        raise Refusal(
            "invalid", "--force can lose work, so it needs the run's id. See `swarm orchestrate list`."
        )
    purged, kept = [], []
    for run_id in [find_run(store, run)] if run else run_ids(store):
        record = Record(store, run_id)
        fate.notice(record, online=True)
        if (reason := _unfinished(record)) and not force:
            kept.append({"run": run_id, "reason": reason})
            continue
        _wind_up(record, None, keep_workspaces=False)
        fate.give_up(record)
        _remove(store.repo, record)
        purged.append(run_id)
    if not run:
        for record in (Record(store, each) for each in run_ids(store, listed=False)):
            if (
                true_status(record) != "running"
                and not _is_to_go_on(record)
                and not (record.run.hosted and record.run.status != "completed")
            ):
                _remove(store.repo, record)
        pool = Pool.of(store.repo)
        pool.evict(pool.spare())
        free_caches()
        shutil.rmtree(answers_folder(store.repo), ignore_errors=True)
    return {"purged": purged, "kept": kept[:100]}


def _is_to_go_on(record: Record) -> bool:
    return bool(record.run.backlog) and record.run.status in ("running", "interrupted")


def _unfinished(record: Record) -> str:
    run, root = record.run, record.store.repo.root
    if run.parent in run_ids(record.store, listed=False) and _is_to_go_on(Record(record.store, run.parent)):
        return "it counts towards the budget of a backlog that has not ended"
    if (status := summarise(record)["status"]) != "completed":
        return f"it is {status}"
    if any(task.work.saved and not task.was_declined for task in record.with_status("skipped")):
        return "a skipped subtask has saved work"
    if run.hosted:  # its work is in the checkout
        return ""
    holders = git(root, "for-each-ref", "--format=%(refname)", "--contains", run.head, "refs/heads").split()
    is_only_here = run.head != run.base and all(ref.startswith("refs/heads/swarm/") for ref in holders)
    if is_only_here and not fate.has_landed_as_a_copy(record):
        return "it has not landed"
    tip = resolve(root, f"refs/heads/{run.branch}")
    return f"{run.branch} has later commits" if tip and not is_ancestor(root, tip, run.head) else ""


def _remove(repo: Repo, record: Record) -> None:
    run = record.run
    if (
        resolve(repo.root, f"refs/heads/{run.branch}")
        and try_git(repo.root, "branch", "-D", run.branch).returncode
    ):
        raise Refusal("conflict", f"{run.branch} is checked out. Switch to another branch, then purge again.")
    refs = git(repo.root, "for-each-ref", "--format=delete %(refname)", work_refs(run.id))
    git(repo.root, "update-ref", "--stdin", stdin=refs and f"{refs}\n")
    record.delete()
    shutil.rmtree(log_folder(repo, run.id), ignore_errors=True)
