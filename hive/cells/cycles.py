"""Rings of cells that wait for each other.

A cell cannot start before its dependencies finish or before its parent may start, and a parent does not
finish before its children. So each cell is two events, and a deadlock is a ring of events.
"""

import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from hive.cells.cell import CLOSED, DELETED
from hive.cells.index import IS_CELL
from hive.cells.replay import IMPORT
from hive.errors import Refusal

Event = tuple[str, bool]  # a cell, and whether this is its finish
_MAX_SEARCHED_SINGLY = 50


def refuse_cycle(db: sqlite3.Connection, id: str) -> None:
    if ring := cycle_through(db, id):
        raise Refusal(
            "invalid",
            f"That would make a cycle, in which each cell waits for the next: {spell(ring)}. "
            "A parent waits for its children, and they for what it depends on. "
            "Leave out or remove one of these links.",
            cycle=ring,
        )


def spell(ring: list[str]) -> str:
    return " -> ".join(ring if len(ring) <= 12 else [*ring[:6], "...", *ring[-5:]])


def cycle_through(db: sqlite3.Connection, id: str, below: int = DELETED) -> list[str]:
    """A ring from the cell back to itself, or []. It searches only what waits for the cell."""
    for goal in ((id, False), (id, True)):
        waits_for: dict[Event, Event] = {}
        queue = deque([goal])
        while queue and goal not in waits_for:
            event = queue.popleft()
            for waiter in _waiters(db, event, below):
                if waiter not in waits_for:
                    waits_for[waiter] = event
                    queue.append(waiter)
        if goal in waits_for:
            ring = [goal, waits_for[goal]]
            while ring[-1] != goal:
                ring.append(waits_for[ring[-1]])
            return _cells_of(ring)
    return []


def _waiters(db: sqlite3.Connection, event: Event, below: int) -> Iterator[Event]:
    id, finish = event
    if finish:
        query = """
        SELECT id, 0 FROM cell_links CROSS JOIN cells ON id = cell WHERE target = ?1 AND blocks AND stage < ?2
        UNION ALL
        SELECT id, 1 FROM cells WHERE id = (SELECT parent_id FROM cells WHERE id = ?1) AND stage < ?2
        """
    else:
        query = "SELECT ?1, 1 UNION ALL SELECT id, 0 FROM cells WHERE parent_id = ?1 AND stage < ?2"
    return ((other, bool(is_finish)) for other, is_finish in db.execute(query, (id, below)))


def cycles_since(db: sqlite3.Connection, seq: int) -> list[list[str]]:
    """The rings that the operations after `seq` may have closed. A few changes cost no search of the hive."""
    relinked = f"""instr(line, '"links":') OR instr(line, '"parent_id":') OR +kind = '{IMPORT}'"""
    linked = db.execute(
        f"SELECT DISTINCT +target FROM operations WHERE seq > ? AND +{IS_CELL} AND ({relinked}) LIMIT ?",
        (seq, _MAX_SEARCHED_SINGLY + 1),
    )
    ids = sorted(id for (id,) in linked)
    if len(ids) > _MAX_SEARCHED_SINGLY:
        return all_cycles(db)
    rings = (cycle_through(db, id, CLOSED) for id in ids)
    return list({frozenset(ring): ring for ring in rings if ring}.values())


def all_cycles(db: sqlite3.Connection, most: int = 10) -> list[list[str]]:
    """Rings among unclosed cells, which only a merge or an import can bring."""
    parents = dict(db.execute(f"SELECT id, parent_id FROM cells WHERE stage < {CLOSED}").fetchall())
    waits: defaultdict[Event, list[Event]] = defaultdict(list)
    for id, target in db.execute("SELECT cell, target FROM cell_links WHERE blocks"):
        if id in parents and target in parents:
            waits[id, False].append((target, True))
    for id, parent in parents.items():
        if parent in parents:
            waits[id, False].append((parent, False))
            waits[parent, True].append((id, True))
        if (id, False) in waits:
            waits[id, True].append((id, False))
    rings: list[list[str]] = []
    while len(rings) < most:
        try:
            TopologicalSorter(waits).prepare()
            break
        except CycleError as error:
            rings.append(_cells_of(error.args[1][::-1]))
            for id in rings[-1]:
                waits.pop((id, False), None)
                waits.pop((id, True), None)
    return rings


def _cells_of(ring: list[Event]) -> list[str]:
    cells = [id for id, _ in groupby(id for id, _ in ring)]
    return cells if len(cells) > 1 else cells * 2
