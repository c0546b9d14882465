"""What every tool that changes a cell shares: the edit itself, and the reply."""

from typing import Any

from hive.cells import index, readiness
from hive.cells.cell import CLOSED, State, whole
from hive.cells.leases import lapse_claims
from hive.cells.replay import EDIT, as_written
from hive.session import Session
from hive.store import Store
from hive.tool import Result

MAX_WARNINGS = 5


def catch_up_with_time(store: Store) -> None:
    """End the leases and deferrals that are over. Two cheap reads when there are none."""
    lapse_claims(store)
    readiness.wake(store.db, store.now())


def edit(
    session: Session,
    cell: State,
    fields: dict[str, Any] | None = None,
    add: dict[str, list[str]] | None = None,
    remove: dict[str, list[str]] | None = None,
) -> State:
    """Record what would change the cell, if anything, and return its new state. Call it in a transaction."""
    changed = {name: value for name, value in (fields or {}).items() if _differs(cell.get(name), value)}
    data: dict[str, Any] = {
        "set": as_written(changed),
        "add": _only(add, cell, present=False),
        "remove": _only(remove, cell, present=True),
        # What the author saw, by which replay tells a concurrent edit from a later one.
        "over": {name: writer[0] for name, writer in cell.get("writers", {}).items() if name in changed},
    }
    if not (changed or data["add"] or data["remove"]):
        return cell
    if "status" in changed:
        data["seen"] = {"status": cell["status"], "assignee": cell.get("assignee")}
    return record(session, EDIT, cell["id"], {key: part for key, part in data.items() if part})


def record(session: Session, kind: str, id: str, data: dict[str, Any]) -> State:
    session.store.record(kind, id, data, session.name)
    cell = index.load(session.store.db, id)
    assert cell
    return cell


def _differs(old: Any, new: Any) -> bool:
    return bool(old != new and (old is not None or new))


def _only(sets: dict[str, list[str]] | None, cell: State, *, present: bool) -> dict[str, list[str]]:
    kept = {
        name: [item for item in items if (item in cell.get(name, ())) == present]
        for name, items in (sets or {}).items()
    }
    return {name: items for name, items in kept.items() if items}


def reply(session: Session, cell: State, *warnings: str) -> Result:
    return with_warnings(session, whole(cell), *warnings)


def with_warnings(session: Session, result: Result, *warnings: str) -> Result:
    """Add these warnings, and tell the caller once of each claim or edit that they lost to another clone."""
    db = session.store.db
    said = [*warnings, *filter(None, [session.store.branch_fault])]
    if db.execute("SELECT 1 FROM cell_conflicts WHERE NOT told LIMIT 1").fetchone():
        untold = "loser = ? AND NOT told"
        lost = db.execute(
            f"SELECT cell, text, stage FROM cell_conflicts JOIN cells ON id = cell WHERE {untold} LIMIT ?",
            (session.name, MAX_WARNINGS),
        ).fetchall()
        for id, text, stage in lost:
            step = f" See `swarm hive show {id}` before you go on with it." if stage < CLOSED else ""
            said.append(f"{id}: {text}.{step}")
            with session.store.transaction():
                db.execute(
                    f"UPDATE cell_conflicts SET told = 1 WHERE cell = ? AND {untold}", (id, session.name)
                )
    return result | {"warnings": said} if said else result
