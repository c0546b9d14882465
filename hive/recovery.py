"""Replacing a damaged database without losing what can still be read from it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from hive import database
from hive.locks import locked
from hive.store import Store


def replace_damaged(store: Store) -> Path:
    """Start a new database, with the unflushed operations and local tables that the old one still gives."""
    with locked(store.path.with_name("recovery.lock")):
        store.db.close()
        aside = database.set_aside(store.path)
        database.connect(store.path).close()
    store.connect()
    with suppress(sqlite3.DatabaseError), closing(database.connect(aside)) as old:
        store.carry_unflushed(old)
        _carry_local_tables(old, store)
    return aside


def _carry_local_tables(old: sqlite3.Connection, store: Store) -> None:
    """Other packages' tables, and our leases and ownership. Learning's all come from the journal."""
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
