"""One cell in depth."""

from typing import Any

from hive.cells.blockers import blockers_of, why_not_ready
from hive.cells.cell import CLOSED, DELETED, STAGES, STATUSES, whole
from hive.cells.changes import catch_up_with_time, with_warnings
from hive.cells.index import IS_CELL
from hive.cells.landing.noticing import notice_landings
from hive.cells.lookup import find
from hive.cells.notes import latest_versions, note_of
from hive.cells.ownership import owner_of
from hive.cells.replay import COMMENT, EDIT, HANDOFF, valid_fields
from hive.errors import require_range
from hive.journal.operation import Operation, from_line
from hive.session import Session
from hive.store import Store
from hive.times import iso, micros
from hive.tool import Result, tool

SHOWN = 20
SHOWN_HANDOFFS = 3
EXCERPT = 200
MAX_NOTE_SHOWN = 4_000
MAX_PAGE_CHARACTERS = 200_000


@tool("hive show", "worker")
def hive_show(session: Session, id: str) -> Result:
    """Read a cell.

    It comes with its latest comments, handoffs and history, what holds it back, and its children's progress.

    Args:
        id: The cell, or the start of its id.

    Example:
        swarm hive show hv-4k2
    """
    catch_up_with_time(session.store)
    notice_landings(session)
    return with_warnings(session, in_depth(session.store, id))


def in_depth(store: Store, id: str) -> Result:
    """The cell as it is stored, for a caller that reads many and has caught up once."""
    cell = find(store, id)
    id = cell["id"]
    latest = _latest(store, id, f"+{IS_CELL}", SHOWN + 1)
    is_all = len(latest) <= SHOWN

    def notes(kind: str, limit: int) -> list[dict[str, Any]]:
        found = (
            [one for one in latest if one.kind == kind]
            if is_all
            else _latest(store, id, f"+kind = '{kind}'", limit)
        )
        return [_clipped(note_of(one), MAX_NOTE_SHOWN) for one in latest_versions(found)[-limit:]]

    shown = whole(cell) | {
        "comments": notes(COMMENT, SHOWN),
        "handoffs": notes(HANDOFF, SHOWN_HANDOFFS),
        "history": [_clipped(_entry(one), EXCERPT) for one in reversed(latest[:SHOWN])],
    }
    incoming = store.db.execute(
        f"SELECT type, id FROM cell_links CROSS JOIN cells ON id = cell "
        f"WHERE target = ? AND stage < {DELETED} LIMIT ?",
        (id, SHOWN),
    )
    optional = {
        "blockers": cell["status"] != "closed" and blockers_of(store, cell),
        "linked_from": [dict(row) for row in incoming],
        "progress": progress_of(store, id),
        "conflicts": [text for *_, text in cell.get("conflicts", ())],
        "run": owner_of(store, id),
        "extra": {name: value for name, value in cell.get("extra", {}).items() if value and value != "{}"},
        "more": not is_all and f"Earlier comments and changes: `swarm hive history {id}`.",
    }
    return shown | {name: value for name, value in optional.items() if value}


def progress_of(store: Store, id: str) -> dict[str, int]:
    """A cell's children by status, or {} if it has none."""
    query = f"SELECT stage, count(*) FROM cells WHERE parent_id = ? AND stage <= {CLOSED} GROUP BY stage"
    counts = dict(store.db.execute(query, (id,)).fetchall())
    if not counts:
        return {}
    return {"total": sum(counts.values())} | {status: counts.get(STAGES[status], 0) for status in STATUSES}


@tool("hive history", "all")
def hive_history(session: Session, id: str, limit: int = 20, cursor: str | None = None) -> Result:
    """Read a cell's changes and comments in full, newest first.

    Every value that a field has had is here, including one that a concurrent edit overwrote.

    Args:
        id: The cell.
        limit: How many entries to list.
        cursor: The `next` of the page before.

    Example:
        swarm hive history hv-4k2
    """
    require_range("limit", limit, 1, 1_000)
    id = find(session.store, id, deleted=True)["id"]
    found = _latest(session.store, id, f"+{IS_CELL}", limit + 1, cursor)
    page, size = [], 0
    for operation in found[:limit]:
        page.append(_entry(operation) | (note_of(operation) if operation.kind in (COMMENT, HANDOFF) else {}))
        size += len(str(page[-1]))
        if size > MAX_PAGE_CHARACTERS:
            break
    return {"id": id, "history": page, "next": found[len(page) - 1].id if len(found) > len(page) else None}


@tool("hive why", "all")
def hive_why(session: Session, id: str) -> Result:
    """Say why a cell is not ready.

    Args:
        id: The cell.

    Example:
        swarm hive why hv-4k2
    """
    catch_up_with_time(session.store)
    notice_landings(session)
    cell = find(session.store, id)
    reasons = why_not_ready(session.store, cell)
    if cell["status"] == "open" and (run := owner_of(session.store, cell["id"])):
        reasons.append(f"It belongs to the run {run}, which alone starts it.")
    return {"id": cell["id"], "ready": not reasons, "reasons": reasons}


def _latest(store: Store, id: str, test: str, limit: int, before: str | None = None) -> list[Operation]:
    query = f"SELECT line FROM operations WHERE target = ? AND id < ? AND {test} ORDER BY id DESC LIMIT ?"
    return [from_line(line) for (line,) in store.db.execute(query, (id, before or "z", limit))]


def _entry(operation: Operation) -> dict[str, Any]:
    action = operation.kind.removeprefix("cell.")
    entry: dict[str, Any] = {"at": iso(micros(operation.at)), "actor": operation.actor, "action": action}
    parts = operation.data if operation.kind == EDIT else {"set": operation.data}
    for part in ("set", "add", "remove"):
        fields = valid_fields(parts.get(part))
        fields.pop("extra", None)
        for name in ("created_at", "closed_at", "defer_until"):
            if name in fields:
                fields[name] = iso(fields[name]) if fields[name] else None
        if fields:
            entry[part] = fields
    return entry


def _clipped(value: Any, limit: int) -> Any:
    if type(value) is str:
        return value if len(value) <= limit else f"{value[:limit]}… (the rest: hive history)"
    if type(value) is dict:
        return {name: _clipped(part, limit) for name, part in value.items()}
    return value
