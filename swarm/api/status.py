"""The tools that show runs."""

import time

from hive.errors import require_range
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import children_of, resolve_id
from swarm.api.plans import plan_of
from swarm.api.summary import paged, summarise, waiting_because, with_warnings
from swarm.landing import fate
from swarm.model.lifecycle import ASKING
from swarm.records.liveness import true_status
from swarm.records.lookup import run_ids, run_of
from swarm.records.record import Record

_CELL_STATUS = {"open": "pending", "in_progress": "running"}


@tool("work status", "coordinator", slow=True, wait="wait_seconds", positional=("run",))
def swarm_status(
    session: Session,
    run: str | None = None,
    epic_id: str | None = None,
    wait_seconds: float = 0,
    offset: int = 0,
) -> Result:
    """A run's summary and next step. With wait_seconds, returns when it ends or needs a person.

    Args:
        run: By default, the latest.
        epic_id: The run of this epic or, if it has none, the progress of its cells.
        wait_seconds: How long to wait for it. Over MCP it is cut to the server's --status-wait.
        offset: Skip this many subtasks. A reply lists 100.

    Example:
        swarm work status --wait-seconds 30
    """
    require_range("wait_seconds", wait_seconds, 0, 86_400)
    require_range("offset", offset, 0, 1_000_000)
    store = session.store
    if epic_id and not run:
        epic_id = resolve_id(store, epic_id)
        if (run := run_of(store, epic_id)) is None:
            return paged(_progress_of_cells(session, epic_id), offset)
    record = Record.find(store, run)
    unchecked = fate.notice(record, online=True)
    deadline = time.monotonic() + wait_seconds
    while time.monotonic() < deadline and not record.run.hosted and true_status(record) == "running":
        # A question counts even if it came before this call, since the caller may not have seen it.
        has_news = record.with_status(*ASKING) or waiting_because(record)
        if has_news or session.cancelled.wait(0.1):
            break
        record.reload()
    return paged(with_warnings(summarise(record), unchecked), offset)


def _progress_of_cells(session: Session, epic: str) -> Result:
    cells = [
        {
            "id": cell["id"],
            "title": cell["title"],
            "status": _CELL_STATUS.get(cell["status"], cell["status"]),
            "attempts": 0,
        }
        for cell in children_of(session.store, epic)
    ]
    is_done = bool(cells) and all(cell["status"] == "closed" for cell in cells)
    return {"run": None, "status": "completed" if is_done else "running", "epic_id": epic, "subtasks": cells}


@tool("orchestrate list", "all")
def swarm_runs(session: Session, limit: int = 20) -> Result:
    """List runs, newest first.

    Args:
        limit: How many.

    Example:
        swarm orchestrate list
    """
    require_range("limit", limit, 1, 200)
    ids = run_ids(session.store)
    summaries = (summarise(Record(session.store, run)) for run in ids[:limit])
    keys = ("run", "status", "pattern", "cost_usd", "goal")
    return {"runs": [{key: summary[key] for key in keys} for summary in summaries], "total": len(ids)}


@tool("orchestrate plan", "all", positional=("run",))
def swarm_plan(session: Session, run: str | None = None) -> Result:
    """A run's plan, in the form that --plan reads.

    Args:
        run: By default, the latest.

    Example:
        swarm orchestrate plan
    """
    return plan_of(Record.find(session.store, run))
