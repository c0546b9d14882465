"""Showing what concurrent edits left behind."""

from hive.cells.cell import CLOSED
from hive.cells.cycles import all_cycles, cycles_since
from hive.errors import require_range
from hive.journal import log
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

MOST_SHOWN = 20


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
    cycles = cycles_since(db, int(log.fact(db, "reported") or 0))
    with store.transaction():
        settled = _settled(store, "NOT reported", MOST_SHOWN)
        db.execute("UPDATE cell_conflicts SET reported = 1 WHERE NOT reported")
        log.set_facts(db, reported=latest)
    return {name: found for name, found in (("conflicts", settled), ("cycles", cycles)) if found}


def _settled(store: Store, where: str, limit: int) -> list[dict[str, str]]:
    source = f"cell_conflicts CROSS JOIN cells ON id = cell WHERE {where}"
    rows = store.db.execute(f"SELECT id, field, text FROM {source} ORDER BY operation DESC LIMIT ?", (limit,))
    return [dict(row) for row in rows]
