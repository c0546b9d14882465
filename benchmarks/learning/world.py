"""A scratch project with a clock that the benchmark moves."""

from contextlib import closing, contextmanager

from benchmarks.harness import temporary_repository
from hive.repo import Repo
from hive.session import Session
from hive.store import Store
from learning.outcomes.ledger import ledger

START = 1_750_000_000.0
HOUR = 3600


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now


@contextmanager
def simulation():
    """One transaction for everything, and no flush: these runs count decisions, not disk writes."""
    with temporary_repository() as root:
        store = Store(Repo.find(root), Clock())
        with closing(ledger(store)), store.transaction():
            yield Session(store, "benchmark")
