"""Replacing a damaged database without losing what can still be read from it."""

import sqlite3
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from hive import database
from hive.journal import log
from hive.journal.intake import from_foreign_line
from hive.locks import locked
from hive.store import Store


def set_aside(path: Path) -> Path:
    """Move a database and its write-ahead log to a new name."""
    aside = path.with_name(f"damaged-{time.time_ns()}.db")
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def replace_unopenable(path: Path) -> sqlite3.Connection:
    with locked(path.with_name("recovery.lock")):
        try:
            return database.connect(path)  # another process may have replaced it meanwhile
        except sqlite3.DatabaseError as error:
            if not database.is_damage(error):
                raise
        aside = set_aside(path)
        said = "Shared state is rebuilt from git; mail, reservations and runs start empty."
        print(f"Warning: the local database was damaged, and is kept as {aside}. {said}", file=sys.stderr)
        return database.connect(path)


def carry_unflushed(old: sqlite3.Connection, store: Store) -> None:
    """Copy the operations that git does not have yet, as far as the old database can be read."""
    written = []
    with suppress(sqlite3.DatabaseError):
        for _, line in log.unflushed_lines(old):
            if operation := from_foreign_line(line):
                written.append((operation, line))
    if written:
        store.refresh()  # so that the cells which they change exist
        store.append(written)


def replace_damaged(store: Store) -> Path:
    """Start a new database, with the unflushed operations and local tables that the old one still gives."""
    with locked(store.path.with_name("recovery.lock")):
        store.db.close()
        aside = set_aside(store.path)
        database.connect(store.path).close()
    store.connect()
    with suppress(sqlite3.DatabaseError), closing(database.connect(aside)) as old:
        carry_unflushed(old, store)
        _carry_local_tables(old, store)
    return aside


def _carry_local_tables(old: sqlite3.Connection, store: Store) -> None:
    """Other packages' tables, and our leases and custody. Learning's all come from the journal."""
    db = store.tables()
    ours = {name for (name,) in db.execute("SELECT name FROM sqlite_master")} - {"leases", "custody"}
    for module, count in old.execute(
        "SELECT migration_set, count(*) FROM _sqlite_migrations GROUP BY 1"
    ).fetchall():
        if module.partition(".")[0] in ("mail", "swarm"):
            store.tables(database.Schema(module, count))
    tables = db.execute("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'")
    for name in [name for (name,) in tables if name not in ours and not name.startswith("sqlite_")]:
        with store.transaction(), suppress(sqlite3.DatabaseError):
            for row in old.execute(f'SELECT * FROM "{name}"'):
                db.execute(
                    f'INSERT OR REPLACE INTO "{name}" VALUES ({", ".join("?" * len(row))})', tuple(row)
                )
