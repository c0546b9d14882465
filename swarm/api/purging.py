"""Removing finished runs, and what was kept for later ones."""

import shutil

from hive.errors import Refusal
from hive.git import git, try_git
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from swarm.api.control import wind_up
from swarm.api.summary import summarise
from swarm.landing import fate
from swarm.landing.branch import has_later_commits
from swarm.records.liveness import true_status
from swarm.records.lookup import find_run, run_ids
from swarm.records.record import Record
from swarm.workspace.commits import branch_tip, work_refs
from swarm.workspace.places import answers_folder, log_folder
from swarm.workspace.pool import Pool
from swarm.workspace.trimming import free_caches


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
        wind_up(record, None, keep_workspaces=False)
        fate.give_up(record)
        _remove(store.repo, record)
        purged.append(run_id)
    if not run:
        for record in (Record(store, each) for each in run_ids(store, listed=False)):
            if (
                true_status(record) != "running"
                and not record.run.is_open_backlog
                and not (record.run.hosted and record.run.status != "completed")
            ):
                _remove(store.repo, record)
        pool = Pool.of(store.repo)
        pool.evict(pool.spare())
        free_caches()
        shutil.rmtree(answers_folder(store.repo), ignore_errors=True)
    return {"purged": purged, "kept": kept[:100]}


def _unfinished(record: Record) -> str:
    run, root = record.run, record.store.repo.root
    if (
        run.parent in run_ids(record.store, listed=False)
        and Record(record.store, run.parent).run.is_open_backlog
    ):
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
    return f"{run.branch} has later commits" if has_later_commits(record) else ""


def _remove(repo: Repo, record: Record) -> None:
    run = record.run
    if branch_tip(repo.root, run.branch) and try_git(repo.root, "branch", "-D", run.branch).returncode:
        raise Refusal("conflict", f"{run.branch} is checked out. Switch to another branch, then purge again.")
    refs = git(repo.root, "for-each-ref", "--format=delete %(refname)", work_refs(run.id))
    git(repo.root, "update-ref", "--stdin", stdin=refs and f"{refs}\n")
    record.delete()
    shutil.rmtree(log_folder(repo, run.id), ignore_errors=True)
