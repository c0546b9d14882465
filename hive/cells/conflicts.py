"""Showing what concurrent edits left behind."""

import json

from hive.cells.cell import CLOSED
from hive.cells.cycles import all_cycles, cycles_since, cycles_through
from hive.cells.index import IS_CELL
from hive.errors import require_range
from hive.journal import log
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

MAX_SHOWN = 20
MAX_LISTED = 1_000
_MAX_SEARCHED_SINGLY = 100


@tool("hive conflicts", "all")
def hive_conflicts(session: Session, limit: int = 20) -> Result:
    """List dependency cycles, and edits and claims that lost to another clone's.

    Only unclosed cells are listed. hive_history has the values that were overwritten.

    Args:
        limit: How many of each to list, newest first.

    Example:
        swarm hive conflicts
    """
    require_range("limit", limit, 1, MAX_LISTED)
    cycles = _cycles(session.store)
    return {"conflicts": _settled(session.store, f"stage < {CLOSED}", limit), "cycles": cycles[:limit]}


def _cycles(store: Store) -> list[list[str]]:
    """Every cycle passes through a cell that was on one at the last call, or through one changed since."""
    db = store.tables()
    latest, remembered = log.latest_seq(db), log.fact(db, "cycles")
    seq, members = json.loads(remembered or "[0, []]")
    changed = f"SELECT +target FROM operations WHERE seq > ? AND +{IS_CELL}"
    suspects = db.execute(
        f"SELECT DISTINCT id FROM (SELECT value FROM json_each(?) UNION ALL {changed}) "
        f"CROSS JOIN cells ON id = value WHERE stage < {CLOSED} LIMIT ?",
        (json.dumps(members), seq, _MAX_SEARCHED_SINGLY + 1),
    ).fetchall()
    if len(suspects) > _MAX_SEARCHED_SINGLY:
        cycles = all_cycles(db, MAX_LISTED)
    else:
        cycles = cycles_through(db, (id for (id,) in suspects))
    if latest != seq and len(cycles) < MAX_LISTED:
        with store.transaction():
            if log.latest_seq(db) == latest:  # else the search may have seen half of a change
                log.set_facts(
                    db, cycles=json.dumps([latest, sorted({id for cycle in cycles for id in cycle})])
                )
    return cycles


def new_conflicts(store: Store) -> Result:
    """Those that have come about since the last call. It costs only what changed."""
    db = store.tables()
    latest = log.latest_seq(db)
    cycles = cycles_since(db, int(log.fact(db, "reported") or 0))
    with store.transaction():
        settled = _settled(store, "NOT reported", MAX_SHOWN)
        db.execute("UPDATE cell_conflicts SET reported = 1 WHERE NOT reported")
        log.set_facts(db, reported=latest)
    return {name: found for name, found in (("conflicts", settled), ("cycles", cycles)) if found}


def _settled(store: Store, where: str, limit: int) -> list[dict[str, str]]:
    source = f"cell_conflicts CROSS JOIN cells ON id = cell WHERE {where}"
    rows = store.db.execute(f"SELECT id, field, text FROM {source} ORDER BY operation DESC LIMIT ?", (limit,))
    return [dict(row) for row in rows]
