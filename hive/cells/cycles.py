"""Cycles of cells that wait for each other.

A cell cannot start before its dependencies finish or before its parent may start, and a parent does not
finish before its children. So a cell has two milestones, its start and its finish, and a deadlock is a
cycle of milestones.
"""

import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from hive.cells.cell import CLOSED, DELETED
from hive.cells.index import IS_CELL
from hive.cells.replay import IMPORT
from hive.errors import Refusal

Milestone = tuple[str, bool]  # a cell, and whether this is its finish
_MAX_SEARCHED_SINGLY = 50


def refuse_cycle(db: sqlite3.Connection, id: str) -> None:
    if cycle := cycle_through(db, id):
        raise Refusal(
            "invalid",
            f"That would make a cycle, in which each cell waits for the next: {describe_cycle(cycle)}. "
            "A parent waits for its children, and they for what it depends on. "
            "Leave out or remove one of these links.",
            cycle=cycle,
        )


def describe_cycle(cycle: list[str]) -> str:
    return " -> ".join(cycle if len(cycle) <= 12 else [*cycle[:6], "...", *cycle[-5:]])


def cycle_through(db: sqlite3.Connection, id: str, below: int = DELETED) -> list[str]:
    """A cycle from the cell back to itself, or []. It searches only what waits for the cell."""
    for goal in ((id, False), (id, True)):
        waits_for: dict[Milestone, Milestone] = {}
        queue = deque([goal])
        while queue and goal not in waits_for:
            milestone = queue.popleft()
            for waiter in _waiters(db, milestone, below):
                if waiter not in waits_for:
                    waits_for[waiter] = milestone
                    queue.append(waiter)
        if goal in waits_for:
            cycle = [goal, waits_for[goal]]
            while cycle[-1] != goal:
                cycle.append(waits_for[cycle[-1]])
            return _cells_of(cycle)
    return []


def _waiters(db: sqlite3.Connection, milestone: Milestone, below: int) -> Iterator[Milestone]:
    id, finish = milestone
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
    """The cycles that operations after `seq` may have made. After few, only their cells are searched."""
    relinked = f"""instr(line, '"links":') OR instr(line, '"parent_id":') OR +kind = '{IMPORT}'"""
    linked = db.execute(
        f"SELECT DISTINCT +target FROM operations WHERE seq > ? AND +{IS_CELL} AND ({relinked}) LIMIT ?",
        (seq, _MAX_SEARCHED_SINGLY + 1),
    )
    ids = [id for (id,) in linked]
    if len(ids) > _MAX_SEARCHED_SINGLY:
        return all_cycles(db)
    return cycles_through(db, ids)


def cycles_through(db: sqlite3.Connection, ids: Iterable[str]) -> list[list[str]]:
    """The distinct cycles of unclosed cells that pass through any of these."""
    cycles = (cycle_through(db, id, CLOSED) for id in sorted(ids))
    return list({frozenset(cycle): cycle for cycle in cycles if cycle}.values())


def all_cycles(db: sqlite3.Connection, limit: int = 10) -> list[list[str]]:
    """Cycles among unclosed cells, which only a merge or an import can bring."""
    parents = dict(db.execute(f"SELECT id, parent_id FROM cells WHERE stage < {CLOSED}").fetchall())
    waits: defaultdict[Milestone, list[Milestone]] = defaultdict(list)
    for id, target in db.execute("SELECT cell, target FROM cell_links WHERE blocks"):
        if id in parents and target in parents:
            waits[id, False].append((target, True))
    for id, parent in parents.items():
        if parent in parents:
            waits[id, False].append((parent, False))
            waits[parent, True].append((id, True))
        if (id, False) in waits:
            waits[id, True].append((id, False))
    cycles: list[list[str]] = []
    while len(cycles) < limit:
        try:
            TopologicalSorter(waits).prepare()
            break
        except CycleError as error:
            cycles.append(_cells_of(error.args[1][::-1]))
            for id in cycles[-1]:
                waits.pop((id, False), None)
                waits.pop((id, True), None)
    return cycles


def _cells_of(cycle: list[Milestone]) -> list[str]:
    cells = [id for id, _ in groupby(id for id, _ in cycle)]
    return cells if len(cells) > 1 else cells * 2
