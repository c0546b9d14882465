"""The table of private lessons. It is local and never pushed."""

from sqlite_utils import Database, Migrations

migrations = Migrations("learning.memory.migrations")


@migrations()
def create_private_lessons(db: Database) -> None:
    db.execute(
        "CREATE TABLE private_lessons"
        " (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, data TEXT NOT NULL)"
    )
