"""Replacing a damaged database without losing what can still be read from it."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from hive import database
from hive.store import Store


def replace_damaged(store: Store, local: Iterable[database.Schema]) -> Path:
    """Start a new database, with the unflushed operations and local tables that the old one still gives.

    `local` are other packages' schemas whose rows are not in the journal.
    """
    from filelock import FileLock

    with FileLock(store.path.with_name("recovery.lock")):
        store.db.close()
        aside = database.set_aside(store.path)
        database.connect(store.path).close()
    store.connect()
    with suppress(sqlite3.DatabaseError), closing(database.connect(aside)) as old:
        store.carry_unflushed(old)
        _carry_local_tables(old, store, local)
    return aside


def _carry_local_tables(old: sqlite3.Connection, store: Store, local: Iterable[database.Schema]) -> None:
    """Other packages' tables, and our leases and ownership. Learning's all come from the journal."""
    db = store.tables()
    ours = set(database.with_utils(db).table_names()) - {"leases", "custody"}
    for schema in local:
        store.tables(schema)
        with suppress(sqlite3.DatabaseError):
            if database.version_of(old, schema):  # an earlier release's rows must first take today's form
                database.migrate(old, schema, store.repo.state_dir / "schema.lock")
    tables = db.execute("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'")
    for name in [name for (name,) in tables if name not in ours and not name.startswith("sqlite_")]:
        with store.transaction(), suppress(sqlite3.DatabaseError):
            for row in old.execute(f'SELECT * FROM "{name}"'):
                db.execute(
                    f'INSERT OR REPLACE INTO "{name}" VALUES ({", ".join("?" * len(row))})', tuple(row)
                )
