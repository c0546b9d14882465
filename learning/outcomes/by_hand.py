"""The tool that records a subtask which was done outside a run."""

from contextlib import suppress

from hive.credentials import refuse_credentials
from hive.errors import Refusal, require_range, require_text
from hive.session import Session
from hive.tool import Result, tool
from learning.outcomes.ledger import (
    MAX_NAME,
    MAX_PATTERNS,
)
from learning.outcomes.record import SubtaskOutcome, record_subtask
from learning.settings import DAY
from learning.times import parse_time


@tool("learn record", "coordinator", positional=())
def swarm_record_outcome(
    session: Session,
    success: bool,
    duration_ms: float,
    bead_id: str | None = None,
    error_count: int = 0,
    retry_count: int = 0,
    strategy: str | None = None,
    patterns: list[str] | None = None,
    task: str | None = None,
    at: str | None = None,
) -> Result:
    """Record how a subtask done outside a run ended.

    A run records its own outcomes. A second outcome for the same cell replaces the first, and the
    subtasks of one epic count once together.

    Args:
        success: Whether the work was accepted.
        duration_ms: How long it took, in milliseconds.
        bead_id: The subtask's cell.
        error_count: Errors met on the way.
        retry_count: Attempts after the first.
        strategy: The strategy of its plan.
        patterns: A name for a way of working that the plan used.
        task: The goal of the plan, which tells the kind of task. By default, the title of the cell's epic.
        at: When it ended, as an ISO time. By default, now.

    Example:
        swarm learn record --success --duration-ms 90000 --strategy file-based --task "Rename the logger"
    """
    require_range("duration_ms", duration_ms, 0, 365 * DAY * 1000)
    require_range("error_count", error_count, 0, 1_000_000)
    require_range("retry_count", retry_count, 0, 1_000_000)
    require_range("The number of patterns", len(patterns or ()), 0, MAX_PATTERNS)
    for name in patterns or ():
        require_text("A pattern name", name, MAX_NAME)
    require_text("bead_id", bead_id or "", 200, blank=True)
    require_text("strategy", strategy or "", MAX_NAME, blank=True)
    require_text("task", task or "", 100_000, blank=True)
    refuse_credentials("\n".join([task or "", strategy or "", bead_id or "", *(patterns or ())]))
    ended = parse_time("at", at) if at else None
    now = session.store.now()
    if ended is not None and ended > now + DAY:  # less than that is a local time without its offset
        raise Refusal("invalid", f"at is {at}, which is in the future. Give a past time, or leave it out.")
    cell, epic = _cell_and_epic(session, bead_id)
    outcome = SubtaskOutcome(
        run="",
        epic=epic.get("id", ""),
        cell=cell["id"],
        task=task or epic.get("title") or cell["title"],
        title=cell["title"],
        success=success,
        evidence=True,
        seconds=duration_ms / 1000,
        errors=error_count,
        retries=retry_count,
        strategy=strategy,
        patterns=patterns or [],
    )
    return record_subtask(session, outcome, None if ended is None else min(ended, now))


def _cell_and_epic(session: Session, id: str | None) -> tuple[Result, Result]:
    """The id may come from another tracker, so one that the hive does not know is kept as it is."""
    from hive.cells.lookup import get_cell

    cell: Result = {"id": (id or "").strip(), "title": ""}
    with suppress(Refusal):
        found = get_cell(session.store, cell["id"])
        if found["id"] == cell["id"]:  # a mere prefix could replace the outcome of another cell
            cell = found
            return cell, get_cell(session.store, cell["parent_id"] or "")
    return cell, {}
