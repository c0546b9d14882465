"""Adding notices and warnings to a run's events, from any thread."""

from concurrent.futures import ThreadPoolExecutor

from hive.repo import Repo
from hive.store import Store
from swarm.records.record import Record


class RunNotices:
    def __init__(self, repo: Repo, run: str) -> None:
        self._thread = ThreadPoolExecutor(1)  # a database connection belongs to one thread
        self._record = self._thread.submit(lambda: Record(Store(repo), run)).result()

    def tell(self, text: str) -> None:
        self._thread.submit(self._record.tell, text)

    def warn(self, text: str) -> None:
        def warn() -> None:
            with self._record.editing():
                self._record.warn(text)

        self._thread.submit(warn)

    def close(self) -> None:
        self._thread.submit(self._record.store.db.close)
        self._thread.shutdown()
