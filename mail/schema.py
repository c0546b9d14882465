"""Mail's tables. They are local to this clone and never reach git."""

import sqlite3

from hive.database import Schema
from hive.store import Store

SCHEMA = Schema("mail.migrations", 2)


def tables(store: Store) -> sqlite3.Connection:
    return store.tables(SCHEMA)
