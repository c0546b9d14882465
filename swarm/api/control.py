"""A person's word on a whole run: resume it or cancel it."""

import threading

from hive.errors import Refusal, require_range
from hive.session import Session
from hive.tool import Result, tool
from swarm.api.summary import paged, summarise
from swarm.records.liveness import sole_runner, true_status
from swarm.records.record import Record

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
    from swarm.api.requirements import require_workers
    from swarm.cluster.address import checked_address

    if record.run.status == "completed":
        return
    if any(task.outside_needs for task in record.tasks.values()):
        from swarm.landing.catching_up import take_in_prerequisites

        with sole_runner(record):
            take_in_prerequisites(record, threading.Event())
    with sole_runner(record), record.editing():
        run = record.run
        if budget is not None:
            require_range("budget", budget, 0, 1_000_000)
        if tokens is not None:
            require_range("tokens", tokens, 1, 10**13)
        run.set_budget(budget, tokens)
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

    record = Record.find(session.store, run)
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
    record = Record.find(session.store, run)
    if summarise(record)["status"] == "completed":
        raise Refusal("conflict", f"Run {record.run.id} has completed. Land it, or purge it with --force.")
    with record.editing():
        record.run.stopping, record.run.reason = "cancelled", f"{session.name} cancelled it."
    wind_up(record, STOP_SECONDS, keep_workspaces=True)
    return paged(summarise(record))


def wind_up(record: Record, wait_seconds: float | None, *, keep_workspaces: bool) -> None:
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
        put_away(context, record.workspaces if keep_workspaces else set())
