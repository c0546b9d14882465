"""The tests that recent runs have seen both fail and pass on one commit."""

import json
from typing import NamedTuple

from hive.store import Store
from learning.outcomes.ledger import ledger
from learning.settings import Settings

WINDOW = 100  # runs
MAX_TESTS = 200


class FlakyRecord(NamedTuple):
    runs: int
    last: float


def flaky_tests(store: Store, settings: Settings, as_of: float) -> dict[str, FlakyRecord]:
    """The latest first. One that has behaved for a half-life is taken to be mended."""
    query = "SELECT at, flaky FROM learning_runs WHERE at BETWEEN ? AND ? ORDER BY at DESC, id DESC LIMIT ?"
    found: dict[str, FlakyRecord] = {}
    for at, tests in ledger(store).execute(query, (as_of - settings.half_life, as_of, WINDOW)):
        for test in json.loads(tests):
            runs, last = found.get(test, FlakyRecord(0, at))
            found[test] = FlakyRecord(runs + 1, last)
    return dict(list(found.items())[:MAX_TESTS])
