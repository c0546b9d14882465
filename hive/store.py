"""A project's state: the database, and the journal that carries the shared part of it into git."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hive import database
from hive.database import Schema
from hive.errors import EXPECTED, as_refusal
from hive.journal import log, refs
from hive.journal.clock import Clock
from hive.journal.operation import STRUCTURAL, Operation, to_line
from hive.private import make_private, private_folder
from hive.progress import OnProgress
from hive.repo import Repo

if TYPE_CHECKING:
    from hive.secrets import ProjectSecrets, Secrets

__all__ = ["Operation", "Store"]

NewOperation = tuple[str, str, dict[str, Any], str]  # kind, target, data, actor
_UNMASKED = STRUCTURAL | {"seen", "cell", "epic", "run", "spans"}  # these hold ids too


class Store:
    """One connection, for one thread."""

    def __init__(self, repo: Repo, now: Callable[[], float] = time.time) -> None:
        self.repo = repo
        self.now = now
        self.path = repo.state_dir / "hive.db"
        self.branch_fault = ""  # why the state branch, or a remote's, cannot be read
        self.connect()

    def connect(self) -> None:
        private_folder(self.repo.state_dir)
        self.db = database.connect_or_replace(self.path)
        make_private(self.path)  # SQLite gives its other files the same mode
        self._inode = self._current_inode()
        self._schemas: set[Schema] = set()
        self._refs: list[str] = []

    @property
    def secrets(self) -> "Secrets":
        """What to mask in any text that is stored."""
        return self._secrets.current()

    @cached_property
    def _secrets(self) -> "ProjectSecrets":
        from hive.secrets import ProjectSecrets

        return ProjectSecrets(self.repo)

    def tables(self, schema: Schema = log.SCHEMA) -> sqlite3.Connection:
        """The connection, once this schema's tables exist."""
        if schema not in self._schemas:
            database.migrate(self.db, schema, self.repo.state_dir / "schema.lock")
            if not self.db.in_transaction:  # else a rollback could still undo them
                self._schemas.add(schema)
        return self.db

    def transaction(self) -> AbstractContextManager[None]:
        return database.transaction(self.tables())

    def record(self, kind: str, target: str, data: dict[str, Any], actor: str) -> Operation:
        """Add an operation to the journal, within the open transaction if there is one."""
        return self.record_many([(kind, target, data, actor)])[0]

    def record_many(self, entries: Iterable[NewOperation]) -> list[Operation]:
        """Record (kind, target, data, actor) entries in order: all of them, or none."""
        db, secrets = self.tables(), self.secrets
        with self.transaction():
            now = round(self.now(), 6)
            clock = Clock(db, now)
            operations = []
            for kind, target, data, actor in entries:
                id = clock.next_id(target)
                operations.append(Operation(id, now, kind, target, actor, secrets.mask_data(data, _UNMASKED)))
            self.append([(operation, to_line(operation)) for operation in operations])
        return operations

    def append(self, written: list[tuple[Operation, str]]) -> None:
        """Add operations that have their ids and lines already. One that is known is passed over."""
        db = self.tables()
        with self.transaction():
            before = log.latest_seq(db)
            new = [operation for operation, line in written if log.append(db, operation, line)]
            if any(operation.kind.startswith("cell.") for operation in new):
                from hive.cells import index

                if len(new) == 1:
                    index.apply(db, new[0], self.now())
                else:
                    index.catch_up(db, before, self.now())

    def index_arrivals(self, after_seq: int, report: OnProgress, *, rebuild: bool) -> None:
        """Bring the cells up to date with operations that came from git."""
        from hive.cells import index

        if rebuild:
            index.rebuild(self.db, self.now(), report)
        else:
            index.catch_up(self.db, after_seq, self.now(), report)
        if not after_seq:  # what was settled before this clone existed is not news
            self.db.execute("UPDATE cell_conflicts SET told = 1, reported = 1")

    def describe(self, ids: list[str]) -> list[str]:
        """What these operations changed, in words."""
        from hive.cells.describing import describe

        return describe(self.tables(), ids)

    def follow(
        self,
        name: str,
        kinds: tuple[str, ...],
        apply: Callable[[Iterable[Operation]], None],
        tables: tuple[str, ...],
    ) -> None:
        """Hand `apply` the operations of these kinds that `name` has not seen, in order of arrival.

        `tables` are those that it fills. A repair or a redaction empties them, and all is handed over again.
        """
        log.follow(self.tables(), name, kinds, apply, tables)

    def refresh(self) -> None:
        """Take in what arrived on the state branch."""
        if self.db.in_transaction:
            return
        self._reconnect_if_replaced()
        marks = refs.fingerprint(self.repo)
        if marks != self._refs:
            self.branch_fault = ""
            if " ".join(marks) != log.fact(self.tables(), "refs"):
                self._reconcile()
        self._refs = marks

    def flush(self) -> None:
        """Commit recorded operations to the state branch."""
        if self.db.in_transaction:
            return
        self._reconnect_if_replaced()
        if log.has_unflushed(self.tables()):
            self._reconcile()

    def close(self) -> None:
        try:
            self.flush()
        except EXPECTED as error:
            # The writes stand. To fail here would make the caller repeat them.
            said = f"Changes are saved here, but are not on {refs.BRANCH} yet. {as_refusal(error)}"
            print(f"Warning: {said}", file=sys.stderr)
        finally:
            self.db.close()

    def _reconcile(self) -> None:
        from hive.journal.reconcile import reconcile

        reconcile(self)

    def _current_inode(self) -> int | None:
        try:
            return os.stat(self.path).st_ino
        except FileNotFoundError:
            return None

    def _reconnect_if_replaced(self) -> None:
        """If the database was deleted or set aside under us, move to its successor with what is unflushed."""
        if self._current_inode() != self._inode:
            old = self.db
            self.connect()
            self.carry_unflushed(old)
            old.close()

    def carry_unflushed(self, old: sqlite3.Connection) -> None:
        """Copy the operations that git does not have yet, as far as the old database can be read."""
        from hive.journal.intake import from_foreign_line

        written = []
        with suppress(sqlite3.DatabaseError):
            for _, line in log.unflushed_lines(old):
                if operation := from_foreign_line(line):
                    written.append((operation, line))
        if written:
            self.refresh()  # so that the cells which they change exist
            self.append(written)
