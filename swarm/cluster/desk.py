"""The cluster's use of the database: the run's story, and its attempts' tokens. Any thread may call it."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from hive.repo import Repo
from hive.store import Store
from swarm.cluster import tokens
from swarm.runs.record import Record

LEASE_SECONDS = 60  # so that a killed runner's tokens end too


class Desk:
    def __init__(self, repo: Repo, run: str) -> None:
        self.run = run
        self._thread = ThreadPoolExecutor(1)  # a connection belongs to one thread
        self._record = self._thread.submit(lambda: Record(Store(repo), run)).result()
        self._store = self._record.store
        self._renewed = time.monotonic()
        self._later(lambda: tokens.end_for_run(self._store, run))

    def _later(self, work: Callable[[], object]) -> None:
        self._thread.submit(work)

    def tell(self, text: str) -> None:
        self._later(lambda: self._record.tell(text))

    def warn(self, text: str) -> None:
        def warn() -> None:
            with self._record.editing():
                self._record.warn(text)

        self._later(warn)

    @contextmanager
    def token_for(self, worker: str) -> Iterator[str]:
        token = self._thread.submit(
            tokens.issue, self._store, worker, "worker", LEASE_SECONDS, self.run
        ).result()
        try:
            yield token
        finally:  # before the runner gives the name to the next attempt
            self._thread.submit(tokens.end, self._store, token).result()

    def renew_tokens(self) -> None:
        if time.monotonic() - self._renewed > LEASE_SECONDS / 4:
            self._renewed = time.monotonic()
            self._later(lambda: tokens.renew_for_run(self._store, self.run, LEASE_SECONDS))

    def close(self) -> None:
        self._later(self._store.db.close)
        self._thread.shutdown()
