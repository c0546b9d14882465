"""What was done lately, what is under way and what waits, from the hive, the runs and git."""

from datetime import datetime, time, timedelta

from hive.errors import require_range
from hive.session import Session
from hive.times import iso_seconds, micros
from hive.tool import Result, tool
from swarm.project.history import commits_in
from swarm.records.lookup import other_attempts, run_ids
from swarm.records.record import Record
from swarm.workspace.commits import resolve

MAX_LISTED = 15
MAX_RUNS = 100


def days_ago(now: float, days: float | None) -> float:
    """By default, the start of the last working day before today."""
    if days is not None:
        require_range("days", days, 0, 3_650)
        return now - days * 86_400
    today = datetime.fromtimestamp(now).date()
    back = {0: 3, 6: 2}.get(today.weekday(), 1)
    return datetime.combine(today - timedelta(days=back), time()).timestamp()


def _section(rows: list[Result], total: int | None = None) -> Result:
    return {"total": len(rows) if total is None else total, "first": rows[:MAX_LISTED]}


def _cells(listed: Result) -> Result:
    keys = ("id", "title", "assignee", "reasons")
    return _section(
        [{key: cell[key] for key in keys if cell.get(key)} for cell in listed["cells"]], listed["total"]
    )


def _waits(record: Record, status: str) -> bool:
    run = record.run
    if status == "completed":
        return run.head != run.base and not (run.landed or run.hosted)
    return status != "cancelled"


@tool("project standup", "all", slow=True)
def project_standup(session: Session, days: float | None = None) -> Result:
    """What was done lately, what is under way, what waits for a person, and what is next. It asks no model.

    Args:
        days: How far to look back. By default, to the start of the last working day.

    Example:
        swarm project standup --days 7
    """
    from hive.cells.cell import CLOSED
    from hive.cells.lookup import select
    from hive.tools import hive_blocked, hive_query, hive_ready
    from swarm.api.costs import cost_of
    from swarm.api.summary import summarise

    store, root = session.store, session.store.repo.root
    since = days_ago(store.now(), days)
    closed_at = "json_extract(state, '$.closed_at')"
    closed = select(
        store, f"WHERE stage = {CLOSED} AND {closed_at} >= ? ORDER BY {closed_at} DESC", micros(since)
    )
    commits = commits_in(root, f"--since={iso_seconds(since)}", "HEAD") if resolve(root, "HEAD") else []
    paid, running, waiting = other_attempts(store, since), [], []
    for record in (Record(store, run) for run in run_ids(store)[:MAX_RUNS]):
        paid += [attempt for attempt in record.attempts if attempt.started >= since]
        summary = summarise(record)
        row = {"id": record.run.id, "title": summary["goal"], "status": summary["status"]}
        if summary["status"] in ("running", "waiting"):
            running.append(row)
        elif _waits(record, summary["status"]):
            waiting.append(row | {"next": summary.get("next", "")})
    return {
        "since": iso_seconds(since),
        "closed": _section([{"id": cell["id"], "title": cell["title"]} for cell in closed]),
        "commits": _section(
            [{"id": each.id, "title": each.subject, "author": each.author} for each in commits]
        ),
        "running": _section(running),
        "in_progress": _cells(hive_query(session, status="in_progress", limit=MAX_LISTED)),
        "in_review": _cells(hive_query(session, status="in_review", limit=MAX_LISTED)),
        "waiting": _section(waiting),
        "blocked": _cells(hive_blocked(session, MAX_LISTED)),
        "ready": _cells(hive_ready(session, 5)),
        **cost_of(paid),
    }
