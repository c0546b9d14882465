"""The SQLite file that all worktrees of a repository share."""

import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hive.errors import Refusal
from hive.words import spaced

if TYPE_CHECKING:
    from sqlite_utils import Database

BUSY_SECONDS = 60


class Schema(NamedTuple):
    """One package's tables. `module` holds its sqlite-utils `migrations`, of which there are `version`."""

    module: str
    version: int
    name: str = ""  # under which they are recorded, if that is not the module's

    @property
    def dump(self) -> Path:
        """The statements that give an empty database what all of the migrations would."""
        return Path(__file__).parents[1].joinpath(*self.module.split(".")).with_name("tables.sql")


class _Connection(sqlite3.Connection):
    on_commit: tuple[Callable[[], None], ...] = ()

    def commit(self) -> None:
        super().commit()
        actions, self.on_commit = self.on_commit, ()
        for action in actions:
            action()

    def rollback(self) -> None:
        self.on_commit = ()
        super().rollback()


def after_commit(db: sqlite3.Connection, action: Callable[[], None]) -> None:
    """Put off what cannot be undone until the open transaction is stored. A rollback drops it."""
    if isinstance(db, _Connection) and db.in_transaction:
        db.on_commit += (action,)
    else:
        action()


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, factory=_Connection)
    db.row_factory = sqlite3.Row
    db.create_function("spaced", 1, spaced, deterministic=True)
    try:
        db.execute("PRAGMA synchronous=FULL")  # this reads the schema, so it finds a damaged file
        db.execute("PRAGMA fullfsync=ON")  # on macOS, a plain fsync leaves the data in the drive's cache
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db


def with_utils(db: sqlite3.Connection) -> "Database":
    """The connection, through sqlite-utils.

    Hooks, short commands, MCP calls and a runner's steps use the connection itself, since importing the
    library takes longer than a whole short command.
    """
    from sqlite_utils import Database

    return Database(db, execute_plugins=False, recursive_triggers=False)


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def connect_or_replace(path: Path) -> sqlite3.Connection:
    """Connect. A file too damaged to open is set aside, and an empty one takes its place."""
    try:
        return connect(path)
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
    return _replace_unopenable(path)


def set_aside(path: Path) -> Path:
    """Move a database and its write-ahead log to a new name."""
    aside = path.with_name(f"damaged-{time.time_ns()}.db")
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def _replace_unopenable(path: Path) -> sqlite3.Connection:
    from filelock import FileLock

    with FileLock(path.with_name("recovery.lock")):
        try:
            return connect(path)  # another process may have replaced it meanwhile
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        aside = set_aside(path)
        said = "Shared state is rebuilt from git; mail, reservations and runs start empty."
        print(f"Warning: the local database was damaged, and is kept as {aside}. {said}", file=sys.stderr)
        return connect(path)


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Take the write lock up front, so that what is read inside stays true. An inner call joins the outer."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise


@contextmanager
def large_cache(db: sqlite3.Connection) -> Iterator[None]:
    """For bulk work, during which the default 2 MB would have SQLite write the same pages again and again."""
    before = db.execute("PRAGMA cache_size").fetchone()[0]
    db.execute("PRAGMA cache_size = -64000")
    try:
        yield
    finally:
        db.execute(f"PRAGMA cache_size = {before}")


@contextmanager
def indexes_last(db: sqlite3.Connection, *tables: str) -> Iterator[None]:
    """Fill tables without their indexes and triggers: one sort is faster than an insert per row.

    Use it in a transaction, whose rollback brings them back after a failure.
    """
    among = ", ".join("?" * len(tables))
    query = f"SELECT type, name, sql FROM sqlite_master WHERE type != 'table' AND tbl_name IN ({among})"
    parts = [part for part in db.execute(query, tables) if part["sql"]]
    for part in parts:
        db.execute(f"DROP {part['type']} {part['name']}")
    yield
    for part in parts:
        db.execute(part["sql"])


def migrate(db: sqlite3.Connection, schema: Schema, lock: Path) -> None:
    """Bring the tables up to date. When they are, this is one query.

    New tables come from the dump, since importing sqlite-utils would be a fifth of a first run's start.
    """
    found = version_of(db, schema)
    if found > schema.version:
        raise Refusal("unavailable", "A newer Hiveswarm wrote this database. Upgrade Hiveswarm to use it.")
    if found == schema.version:
        return

    from filelock import FileLock

    if not db.in_transaction:
        with FileLock(lock):  # switching to WAL does not wait for other connections
            db.execute("PRAGMA journal_mode=WAL")
    with transaction(db):
        if not version_of(db, schema):  # another process may have made them meanwhile
            for statement in schema.dump.read_text("utf-8").split("\n\n"):
                db.execute(statement)  # executescript would commit the open transaction
        if version_of(db, schema) < schema.version:
            import_module(schema.module).migrations.apply(with_utils(db))


def version_of(db: sqlite3.Connection, schema: Schema) -> int:
    """How many of its migrations have run. The docs of sqlite-utils describe this table and its columns."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = '_sqlite_migrations'").fetchone():
        return 0
    query = "SELECT count(*) FROM _sqlite_migrations WHERE migration_set = ?"
    return int(db.execute(query, (schema.name or schema.module,)).fetchone()[0])
