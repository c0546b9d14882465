"""A person's word on a whole run: approve it, change its limits, cancel it or purge it."""

import os
import shutil
from pathlib import Path

from hive.errors import Refusal, require_range
from hive.git import git, try_git
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import hive_close
from swarm.hosted.completion import clear_bench
from swarm.hosted.screening import approve_change, held_cells
from swarm.runs import cells
from swarm.runs.liveness import sole_runner, true_status
from swarm.runs.record import Record, find_run, run_ids, run_of
from swarm.runs.summary import approval_of, paged, plan_of, summarise
from swarm.workspace.commits import is_ancestor, resolve
from swarm.workspace.site import log_folder

STOP_SECONDS = 60


def require_person(what: str) -> None:
    """This guards against a model's mistake. It cannot stop an agent that clears its environment."""
    from swarm.agents import inside_agent

    if who := "a worker" if os.environ.get("SWARM_WORKER") else inside_agent():
        raise Refusal(
            "forbidden", f"Only a person may {what}, and this is {who}. Run it in your own terminal."
        )


def approve(
    record: Record, approver: str, *, plan_hash: str | None = None, plan_file: Path | None = None
) -> None:
    """Approve what the run waits for: its plan, or else its held changes and the use of the top tier."""
    from swarm.engine.moves import move

    require_person("approve")
    with record.editing():
        run, held = record.run, record.with_status("awaiting_approval")
        if run.unapproved and run.epic_id:
            _approve_plan(record, approver, plan_hash, plan_file)
        elif plan_hash or plan_file or not held:
            what = "no plan that awaits" if held else "nothing that awaits"
            raise Refusal(
                "conflict", f"Run {run.id} has {what} approval. See `swarm orchestrate status {run.id}`."
            )
        else:
            cells.take_cells(record)  # a cancelled run has let go of them
        for subtask in record.with_status("awaiting_approval"):
            record.tell(f"{approver} approved {subtask.title}")
            run.top_tier |= subtask.asks_for_top
            move(record, subtask, "pending" if subtask.asks_for_top else "merging")
            subtask.asks_for_top, subtask.question = False, ""


def approve_hosted(session: Session, text: str | None) -> list[str]:
    """Approve the held change of a subagent's cell, or all those of a run. Returns the cells."""
    store = session.store
    if held := held_cells(store):
        require_person("approve")
        run = None if text in held else find_run(store, text)
        held = [cell for cell in held if cell == text or (run and run_of(store, cell) == run)]
    for cell in held:
        approve_change(session, cell)
    return held


def _approve_plan(record: Record, approver: str, plan_hash: str | None, plan_file: Path | None) -> None:
    from swarm.config import load_config
    from swarm.planning.validate import check_file, check_plan
    from swarm.routing import Router
    from swarm.runs.start import hand_to_host, require_agents

    run, now = record.run, approval_of(record)["hash"]
    if plan_hash and plan_hash.lower() != now:
        step = f"Read it with `swarm orchestrate plan {run.id}`, then approve it by that hash."
        raise Refusal("conflict", f"The plan is not the one with hash {plan_hash[:64]}: it has {now}. {step}")
    cells.take_cells(record)
    if plan_file:
        plan = check_file(record.store, plan_file).valid_plan(plan_file)
        if not run.hosted and not all(subtask.run for subtask in plan.subtasks):
            require_agents(Router(load_config(record.repo), run.agent), run.pattern, run.cluster)
        for cell in [*record.subtasks, str(run.epic_id)]:
            hive_close(record.session, cell, f"{approver} replaced the plan before it ran.")
        run.gates = [gate for gate in run.gates if gate.source != "plan"]
        for gate in run.gates:
            gate.required = gate.source == "option" or run.pattern.all_gates
        cells.adopt_plan(record, plan, by_person=True)
    else:
        plan = check_plan(record.store, plan_of(record), by_person=True).valid_plan("The edited plan")
        for subtask, edited in zip(record.subtasks.values(), plan.subtasks, strict=True):
            subtask.title, subtask.description, subtask.files = edited.title, edited.description, edited.files
    record.tell(f"{approver} approved plan {approval_of(record)['hash']}")
    run.unapproved = ""
    if run.hosted:
        hand_to_host(record)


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
    from swarm.cluster.address import checked_address
    from swarm.runs.start import require_workers

    if record.run.hosted:
        raise Refusal("invalid", f"Run {record.run.id} has no runner. Its host's subagents do the work.")
    if record.run.status == "completed":
        return
    with sole_runner(record), record.editing():
        run = record.run
        if budget is not None:
            require_range("budget", budget, 0, 1_000_000)
            run.budget_usd = budget
        if tokens is not None:
            require_range("tokens", tokens, 1, 10**13)
            run.budget_tokens = tokens
        if workers is not None:
            run.pattern.workers = workers
        if cluster is not None:
            run.cluster = checked_address(record.repo, cluster)
        require_workers(run.pattern, run.cluster)
        run.reopen(record.store.now())


@tool("work resume", "coordinator", slow=True, positional=("run",))
def swarm_resume(session: Session, run: str | None = None) -> Result:
    """Continue a stopped run in the background.

    Args:
        run: By default, the latest.

    Example:
        swarm work resume
    """
    from swarm.runs.launch import launch

    record = Record(session.store, find_run(session.store, run))
    if true_status(record) not in ("running", "completed"):
        prepare_resume(record)
        launch(record)
    return paged(summarise(record), 0)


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
    _wind_up(record, STOP_SECONDS, keep_worktrees=True)
    return paged(summarise(record), 0)


def _wind_up(record: Record, wait_seconds: float | None, *, keep_worktrees: bool) -> None:
    """Once its runner has gone, do whatever that left undone."""
    from swarm.config import load_config
    from swarm.engine import recovery
    from swarm.workspace.site import open_site

    with (
        sole_runner(record, wait_seconds),
        open_site(record.repo, record.run.id, load_config(record.repo)) as site,
    ):
        recovery.take_over(record, site)
        with record.editing():
            if record.run.status != "completed" and (record.run.status != "cancelled" or record.run.stopping):
                recovery.finish(record, "cancelled")
        recovery.put_away(site, {subtask.worktree for subtask in record.subtasks.values() if keep_worktrees})


@tool("orchestrate purge", "people", slow=True, positional=("run",))
def swarm_purge(session: Session, run: str | None = None, force: bool = False) -> Result:
    """Remove finished runs: their branch, saved attempts, logs and record. Cells and outcomes stay.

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
        if (reason := _unfinished(record)) and not force:
            kept.append({"run": run_id, "reason": reason})
            continue
        _wind_up(record, None, keep_worktrees=False)
        _remove(store.repo, record)
        purged.append(run_id)
    if not run:
        clear_bench(store)
    return {"purged": purged, "kept": kept[:100]}


def _unfinished(record: Record) -> str:
    run, root = record.run, record.store.repo.root
    if (status := summarise(record)["status"]) != "completed":
        return f"it is {status}"
    if any(subtask.saved and subtask.origin != "review" for subtask in record.with_status("skipped")):
        return "a skipped subtask has saved work"
    holders = git(root, "for-each-ref", "--format=%(refname)", "--contains", run.head, "refs/heads").split()
    if run.head != run.base and all(ref.startswith("refs/heads/swarm/") for ref in holders):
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
    refs = git(repo.root, "for-each-ref", "--format=delete %(refname)", f"refs/swarm-work/{run.id}/")
    git(repo.root, "update-ref", "--stdin", stdin=refs and f"{refs}\n")
    record.delete()
    shutil.rmtree(log_folder(repo, run.id), ignore_errors=True)
