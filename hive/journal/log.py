"""The journal's copy in SQLite: the write-ahead for the branch, and the source of every index."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator

from hive.database import Schema, transaction
from hive.journal.operation import Operation, from_line, to_json

SCHEMA = Schema("hive.migrations", 4)
INSERT = "INSERT OR IGNORE INTO operations (id, kind, target, line) VALUES (?, ?, ?, ?)"
AMONG = "IN (SELECT value FROM json_each(?))"  # takes a JSON list, so it has no limit on length


def latest_seq(db: sqlite3.Connection) -> int:
    """How many operations have arrived here."""
    return db.execute("SELECT max(seq) FROM operations").fetchone()[0] or 0


def append(db: sqlite3.Connection, operation: Operation, line: str) -> bool:
    """Add an operation made in this clone. False if it is there already."""
    if not db.execute(INSERT, (operation.id, operation.kind, operation.target, line)).rowcount:
        return False
    db.execute("INSERT OR IGNORE INTO unflushed VALUES (?)", (operation.id,))
    return True


def has_unflushed(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM unflushed LIMIT 1").fetchone() is not None


def unflushed_lines(db: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    return db.execute("SELECT id, line FROM unflushed CROSS JOIN operations USING (id) ORDER BY unflushed.id")


def mark_flushed(db: sqlite3.Connection, ids: list[str]) -> None:
    db.execute(f"DELETE FROM unflushed WHERE id {AMONG}", (to_json(ids),))


def mark_all_unflushed(db: sqlite3.Connection) -> None:
    db.execute("INSERT OR IGNORE INTO unflushed SELECT id FROM operations")


def fact(db: sqlite3.Connection, name: str) -> str:
    row = db.execute("SELECT value FROM journal_facts WHERE name = ?", (name,)).fetchone()
    return row[0] if row else ""


def set_facts(db: sqlite3.Connection, **facts: object) -> None:
    db.executemany("INSERT OR REPLACE INTO journal_facts VALUES (?, ?)", facts.items())


def follow(
    db: sqlite3.Connection,
    name: str,
    kinds: tuple[str, ...],
    apply: Callable[[Iterable[Operation]], None],
    tables: tuple[str, ...],
) -> None:
    wanted = to_json(kinds)
    unseen = f"SELECT 1 FROM operations WHERE kind {AMONG} AND seq > followers.seq"
    current = f"SELECT 1 FROM followers WHERE name = ? AND NOT EXISTS ({unseen})"
    if db.execute(current, (name, wanted)).fetchone():
        return
    with transaction(db):
        row = db.execute("SELECT seq FROM followers WHERE name = ?", (name,)).fetchone()
        if row is None:
            set_facts(db, **{f"tables of {name}": " ".join(tables)})
            _empty(db, tables)
        last = latest_seq(db)
        lines = db.execute(
            f"SELECT line FROM operations WHERE seq > ? AND seq <= ? AND +kind {AMONG} ORDER BY seq",
            (row[0] if row else 0, last, wanted),
        )
        apply(from_line(line) for (line,) in lines)
        lines.close()
        db.execute("INSERT OR REPLACE INTO followers VALUES (?, ?)", (name, last))


def reset_followers(db: sqlite3.Connection) -> None:
    """Empty all that followers have derived. Each fills its tables again when it is next used."""
    db.execute("DELETE FROM followers")
    for (tables,) in db.execute("SELECT value FROM journal_facts WHERE name GLOB 'tables of *'").fetchall():
        _empty(db, tables.split())


def _empty(db: sqlite3.Connection, tables: Iterable[str]) -> None:
    for table in tables:
        db.execute(f"DELETE FROM {table}")
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (f"{table}_idx",)).fetchone():
            db.execute(f"INSERT INTO {table} ({table}) VALUES ('rebuild')")  # FTS5 keeps deleted words
