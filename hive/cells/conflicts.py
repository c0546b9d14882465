"""Showing what concurrent edits left behind."""

from hive.cells.cell import CLOSED
from hive.cells.cycles import all_cycles, cycle_through
from hive.cells.index import IS_CELL
from hive.errors import require_range
from hive.journal import log
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

MOST_SHOWN = 20
_MOST_SEARCHED_SINGLY = 50


@tool("hive conflicts", "all")
def hive_conflicts(session: Session, limit: int = 20) -> Result:
    """List dependency cycles, and edits and claims that lost to another clone's.

    Only unclosed cells are listed. hive_history has the values that were overwritten.

    Args:
        limit: How many of each to list, newest first.

    Example:
        swarm hive conflicts
    """
    require_range("limit", limit, 1, 1_000)
    db = session.store.tables()
    return {"conflicts": _settled(session.store, f"stage < {CLOSED}", limit), "cycles": all_cycles(db, limit)}


def new_conflicts(store: Store) -> Result:
    """Those that have come about since the last call. It costs only what changed."""
    db = store.tables()
    latest = log.latest_seq(db)
    relinked = """instr(line, '"links":') OR instr(line, '"parent_id":')"""
    linked = db.execute(
        f"SELECT DISTINCT +target FROM operations WHERE seq > ? AND +{IS_CELL} AND ({relinked}) LIMIT ?",
        (int(log.fact(db, "reported") or 0), _MOST_SEARCHED_SINGLY + 1),
    )
    cycles = _cycles_through(store, {id for (id,) in linked})
    with store.transaction():
        settled = _settled(store, "NOT reported", MOST_SHOWN)
        db.execute("UPDATE cell_conflicts SET reported = 1 WHERE NOT reported")
        log.set_facts(db, reported=latest)
    return {name: found for name, found in (("conflicts", settled), ("cycles", cycles)) if found}


def _settled(store: Store, where: str, limit: int) -> list[dict[str, str]]:
    source = f"cell_conflicts CROSS JOIN cells ON id = cell WHERE {where}"
    rows = store.db.execute(f"SELECT id, field, text FROM {source} ORDER BY operation DESC LIMIT ?", (limit,))
    return [dict(row) for row in rows]


def _cycles_through(store: Store, ids: set[str]) -> list[list[str]]:
    if len(ids) > _MOST_SEARCHED_SINGLY:
        return all_cycles(store.db)
    rings = (cycle_through(store.db, id, CLOSED) for id in sorted(ids))
    return list({frozenset(ring): ring for ring in rings if ring}.values())
