"""Keeping the `cells` tables equal to a replay of the journal."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from hive.cells import readiness
from hive.cells.cell import BLOCKING, CLOSED, STAGES, State, links_of, status_of
from hive.cells.replay import CREATE, IMPORT, advance, replay
from hive.database import indexes_last, large_cache
from hive.journal.log import AMONG, latest_seq
from hive.journal.operation import Operation, from_json, from_line, from_row, to_json
from hive.progress import OnProgress, silent

IS_CELL = "kind GLOB 'cell.*'"
BATCH = 200
# A claim made in another clone sends us no heartbeats, so it gets a long lease from when it arrives.
FOREIGN_LEASE_SECONDS = 24 * 3_600

_words = re.compile(r"\w+").findall
COLUMNS = (
    *("stage", "issue_type", "priority", "born", "parent_id", "assignee", "defer_until"),
    *("words", "words_reversed", "hold", "ready_at", "state"),
)
_INSERT = f"INSERT INTO cells ({', '.join(COLUMNS)}, id) VALUES ({'?, ' * len(COLUMNS)}?)"


def load(db: sqlite3.Connection, id: str) -> State | None:
    row = db.execute("SELECT state FROM cells WHERE id = ?", (id,)).fetchone()
    return from_json(row[0]) if row else None


def operations_of(db: sqlite3.Connection, id: str) -> list[Operation]:
    lines = db.execute(f"SELECT line FROM operations WHERE target = ? AND +{IS_CELL} ORDER BY id", (id,))
    return [from_line(line) for (line,) in lines]


def title_words(title: str) -> str:
    """A title without its case, punctuation and word order."""
    return " ".join(sorted(_words(title.lower())))


def apply(db: sqlite3.Connection, operation: Operation, now: float) -> None:
    """Take in one operation that has just been appended."""
    cell = load(db, operation.target)
    if cell and operation.id > cell["clock"] and operation.kind not in (CREATE, IMPORT):
        advance(cell, operation)
    else:
        cell = replay(operations_of(db, operation.target))
    if cell:
        _save(db, [cell], now)


def catch_up(db: sqlite3.Connection, after_seq: int, now: float, report: OnProgress = silent) -> None:
    """Replay every cell that has an operation which arrived after `after_seq`."""
    # Past about a third of the journal, starting afresh is faster.
    if latest_seq(db) - after_seq > max(after_seq // 2, 2_000):
        rebuild(db, now, report)
        return
    touched = f"SELECT target FROM operations WHERE seq > {after_seq:d} AND +{IS_CELL}"
    for batch in _batches(_replay_all(db, f"target IN ({touched})", from_json)):
        _save(db, batch, now)


def rebuild(db: sqlite3.Connection, now: float, report: OnProgress = silent) -> None:
    """Replay every cell. Call it in a transaction."""
    import pydantic_core  # its JSON is two to four times as fast, which repays the import only in bulk

    total = db.execute("SELECT count(*) FROM operations WHERE kind IN (?, ?)", (CREATE, IMPORT)).fetchone()[0]
    done = 0
    with large_cache(db):
        with indexes_last(db, "cells", "cell_links", "cell_labels"):
            for table in ("cells", "cell_links", "cell_labels", "cell_counts", "cell_text"):
                db.execute(f"DELETE FROM {table}")
            for batch in _batches(
                _replay_all(db, "1", partial(pydantic_core.from_json, cache_strings="keys"))
            ):
                db.executemany(_INSERT, [_row(cell, pydantic_core.to_json(cell).decode()) for cell in batch])
                _add_details(db, batch, now)
                done += len(batch)
                report("Indexing cells", done, total)
            readiness.hold_all(db)
            db.execute(
                "INSERT INTO cell_counts "
                "SELECT stage, issue_type, ready_at IS 0, count(*) FROM cells GROUP BY 1, 2, 3"
            )
        readiness.pass_holds_down(db)
    db.execute("DELETE FROM followers WHERE name = 'hive.text'")
    claim = "SELECT json_extract(state, '$.claim') FROM cells WHERE id = cell"
    db.execute(f"DELETE FROM leases WHERE claim IS NOT ({claim})")


def _replay_all(db: sqlite3.Connection, where: str, parse: Callable[[str], Any]) -> Iterator[State]:
    """Cells in order of id, one in memory at a time."""
    lines = db.cursor()
    lines.row_factory = None
    lines.execute(f"SELECT target, line FROM operations WHERE {where} AND +{IS_CELL} ORDER BY target, id")
    for _, rows in groupby(lines, itemgetter(0)):
        if cell := replay([from_row(parse(line)) for _, line in rows]):
            yield cell


def _batches(cells: Iterator[State]) -> Iterable[list[State]]:
    return iter(lambda: list(islice(cells, BATCH)), [])


def _row(cell: State, as_json: str) -> tuple[Any, ...]:
    stage = STAGES[status_of(cell)]
    words = title_words(cell["title"]) if stage < CLOSED else None
    defer_until = cell.get("defer_until", 0)
    return (
        stage,
        cell["issue_type"],
        cell["priority"],
        cell["born"],
        cell.get("parent_id"),
        cell.get("assignee"),
        defer_until,
        words,
        words and words[::-1],
        *readiness.standalone_values(stage, cell["issue_type"], defer_until),
        as_json,
        cell["id"],
    )


def _save(db: sqlite3.Connection, cells: list[State], now: float) -> None:
    finished, moved, parents = [], [], set()
    for cell in cells:
        *values, id = _row(cell, to_json(cell))
        new = dict(zip(COLUMNS, values, strict=True))
        old = db.execute("SELECT * FROM cells WHERE id = ?", (id,)).fetchone()
        if old is None:
            db.execute(_INSERT, (*values, id))
        else:
            _update(db, cell, old, new)
        opened_or_closed = old is None or (old["stage"] < CLOSED) != (new["stage"] < CLOSED)
        has_moved = (
            old is None
            or old["parent_id"] != new["parent_id"]
            or STAGES["deleted"] in (old["stage"], new["stage"])
        )
        if opened_or_closed:
            finished.append(id)
        if has_moved:
            moved.append(id)
        if opened_or_closed or has_moved:
            parents |= {new["parent_id"], old and old["parent_id"]} - {None}
    _add_details(db, cells, now)
    waiting = db.execute(f"SELECT cell FROM cell_links WHERE target {AMONG} AND blocks", (to_json(finished),))
    readiness.settle(db, {cell["id"] for cell in cells} | {id for (id,) in waiting} | parents, moved)


def _update(db: sqlite3.Connection, cell: State, old: sqlite3.Row, new: dict[str, Any]) -> None:
    """Write only the columns that differ: each index touched is another page to sync to disk."""
    changed = {name: new[name] for name in new if new[name] != old[name] and name not in ("hold", "ready_at")}
    if changed:
        columns = ", ".join(f"{name} = ?" for name in changed)
        db.execute(f"UPDATE cells SET {columns} WHERE number = ?", (*changed.values(), old["number"]))
    before = from_json(old["state"])
    for name, table in (("links", "cell_links"), ("labels", "cell_labels"), ("claim", "leases")):
        if before.get(name) != cell.get(name):
            db.execute(f"DELETE FROM {table} WHERE cell = ?", (cell["id"],))


def _add_details(db: sqlite3.Connection, cells: list[State], now: float) -> None:
    links, labels, leases, conflicts = [], [], [], []
    for cell in cells:
        id = cell["id"]
        if "links" in cell:
            links += [(id, target, kind, kind in BLOCKING) for kind, target in links_of(cell)]
        if "labels" in cell:
            labels += [(id, label) for label in cell["labels"]]
        if "claim" in cell:
            leases.append((id, cell["claim"], cell["assignee"], now + FOREIGN_LEASE_SECONDS))
        if "conflicts" in cell:
            conflicts += [(id, *conflict) for conflict in cell["conflicts"]]
    for table, rows in (
        ("cell_links VALUES (?, ?, ?, ?)", links),
        ("cell_labels VALUES (?, ?)", labels),
        ("leases VALUES (?, ?, ?, ?)", leases),
        ("cell_conflicts (cell, operation, field, loser, text) VALUES (?, ?, ?, ?, ?)", conflicts),
    ):
        if rows:
            db.executemany(f"INSERT OR IGNORE INTO {table}", rows)
