"""What the journal needs from the store that it belongs to."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from hive.journal.operation import Operation
from hive.progress import OnProgress
from hive.repo import Repo


class JournalStore(Protocol):
    repo: Repo
    db: sqlite3.Connection
    now: Callable[[], float]
    branch_fault: str

    def transaction(self) -> AbstractContextManager[None]: ...

    def record(self, kind: str, target: str, data: dict[str, Any], actor: str) -> Operation: ...

    def index_arrivals(self, after_seq: int, report: OnProgress, *, rebuild: bool) -> None: ...

    def describe(self, ids: list[str]) -> list[str]: ...
