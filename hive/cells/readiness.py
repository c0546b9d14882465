"""Keeping `ready_at` true as cells change, so that finding ready work never scans.

A cell's `hold` is the time until which it holds back itself and all below it: 0, the end of its deferral, or
FOREVER while it is blocked or waits on an unclosed cell. `ready_at` is the latest hold among a cell and its
ancestors, and null for a cell that time alone will not make ready, such as one with an unclosed child.
"""

import sqlite3
from collections.abc import Iterable

from hive.cells.cell import BLOCKED, CLOSED, DELETED, OPEN
from hive.database import transaction
from hive.journal.log import AMONG
from hive.journal.operation import to_json
from hive.times import micros

FOREVER = 2**62

_WAITS = f"""
SELECT 1 FROM cell_links CROSS JOIN cells AS other ON other.id = target
WHERE cell = cells.id AND blocks AND other.stage < {CLOSED}
"""
_HOLD = f"""
CASE WHEN stage = {DELETED} THEN 0
WHEN stage = {BLOCKED} OR EXISTS ({_WAITS}) THEN {FOREVER} ELSE defer_until END
"""
_UNCLOSED_CHILD = f"SELECT 1 FROM cells AS child WHERE child.parent_id = cells.id AND child.stage < {CLOSED}"
_WORKABLE = f"stage = {OPEN} AND issue_type != 'epic' AND NOT EXISTS ({_UNCLOSED_CHILD})"


def standalone_values(stage: int, issue_type: str, defer_until: int) -> tuple[int, int | None]:
    """`hold` and `ready_at` for a cell with no links and no family, which `settle` then corrects."""
    hold = FOREVER if stage == BLOCKED else 0 if stage == DELETED else defer_until
    return hold, hold if stage == OPEN and issue_type != "epic" else None


def settle(db: sqlite3.Connection, changed: set[str], moved: list[str]) -> None:
    """Recompute the `changed` cells, and the descendants of each cell that was `moved` or has a new hold."""
    holding = db.execute(
        f"UPDATE cells SET hold = {_HOLD} WHERE id {AMONG} AND hold != {_HOLD} RETURNING id",
        (to_json(list(changed)),),
    )
    _set_ready_at(db, changed | _below(db, [*moved, *(id for (id,) in holding)]))


def hold_all(db: sqlite3.Connection) -> None:
    """The first step in correcting a table that was filled from `standalone_values`."""
    linked = "SELECT cell FROM cell_links WHERE blocks"
    db.execute(
        f"UPDATE cells SET hold = {FOREVER}, ready_at = NULL "
        f"WHERE id IN ({linked}) AND stage < {DELETED} AND EXISTS ({_WAITS})"
    )
    parents = f"SELECT parent_id FROM cells WHERE stage < {CLOSED} AND parent_id IS NOT NULL"
    db.execute(f"UPDATE cells SET ready_at = NULL WHERE id IN ({parents}) AND ready_at IS NOT NULL")


def pass_holds_down(db: sqlite3.Connection) -> None:
    """The second step after `hold_all`: descendants inherit their ancestors' holds."""
    parents = db.execute(
        "SELECT id FROM cells WHERE id IN (SELECT parent_id FROM cells WHERE parent_id IS NOT NULL) AND hold"
    )
    _set_ready_at(db, _below(db, [id for (id,) in parents]))


def wake(db: sqlite3.Connection, now: float) -> None:
    """Make ready the cells whose deferral has ended."""
    due = f"ready_at BETWEEN 1 AND {micros(now):d}"
    if db.execute("SELECT 1 FROM cells WHERE ready_at BETWEEN 1 AND ?", (micros(now),)).fetchone():
        with transaction(db):
            db.execute(f"UPDATE cells SET ready_at = 0 WHERE {due}")


def _below(db: sqlite3.Connection, parents: list[str]) -> set[str]:
    found: set[str] = set()
    while parents:
        children = db.execute(f"SELECT id FROM cells WHERE parent_id {AMONG}", (to_json(parents),))
        parents = [id for (id,) in children if id not in found]
        found.update(parents)
    return found


def _set_ready_at(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    rows = db.execute(
        f"SELECT number, parent_id, hold, ready_at, {_WORKABLE} FROM cells WHERE id {AMONG}",
        (to_json(list(ids)),),
    )
    inherited: dict[str, int] = {}
    changes = []
    for number, parent, hold, before, workable in rows:
        after = None
        if workable and hold < FOREVER:
            until = max(hold, _inherited(db, parent, inherited))
            after = until if until < FOREVER else None
        if after != before:
            changes.append((after, number))
    db.executemany("UPDATE cells SET ready_at = ? WHERE number = ?", changes)


def _inherited(db: sqlite3.Connection, id: str | None, known: dict[str, int]) -> int:
    """The latest hold from `id` upwards. Two clones can make parents form a cycle, so this looks for one."""
    chain: dict[str, int] = {}
    while id and id not in known and id not in chain:
        query = f"SELECT hold, parent_id FROM cells WHERE id = ? AND stage < {DELETED}"
        chain[id], id = db.execute(query, (id,)).fetchone() or (0, None)
    hold = max(list(chain.values())[list(chain).index(id) :]) if id in chain else known.get(id or "", 0)
    for ancestor in reversed(chain):
        hold = known[ancestor] = max(hold, chain[ancestor])
    return hold
