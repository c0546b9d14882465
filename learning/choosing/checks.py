"""How often this project's checks pass work that is wrong.

A failure that they catch is a failed attempt. One that they miss shows later, if at all, as a revert or as
red CI.
"""

from collections import defaultdict
from typing import NamedTuple

from hive.store import Store
from learning.outcomes.ledger import ledger
from learning.settings import Settings

WINDOW = 200  # the latest failures that were caught; misses count from the oldest of them on
PRIOR_CAUGHT = 3  # before any evidence, the checks are taken to have caught this many and missed none
OTHER_KINDS = 10  # the most that failures in other kinds of task weigh, in failures of this kind


class CheckRecord(NamedTuple):
    caught: float
    missed: float  # as far as that has come to light
    odds: float  # the likely number of failures that they miss, for each that they catch

    @property
    def miss_rate(self) -> float:
        return self.odds / (1 + self.odds)


class Checks(NamedTuple):
    """Decayed counts, by kind of task."""

    caught: dict[str, float]
    missed: dict[str, float]
    reported_share: float

    def of(self, kind: str) -> CheckRecord:
        caught, missed = self.caught.get(kind, 0), self.missed.get(kind, 0)
        others_caught, others_missed = sum(self.caught.values()) - caught, sum(self.missed.values()) - missed
        weight = OTHER_KINDS / max(others_caught + others_missed, OTHER_KINDS)
        all_missed = (missed + weight * others_missed) / self.reported_share
        return CheckRecord(caught, missed, all_missed / (caught + weight * others_caught + PRIOR_CAUGHT))


def read_checks(store: Store, settings: Settings, as_of: float) -> Checks:
    db, latest = ledger(store), f"ORDER BY at DESC, id DESC LIMIT {WINDOW}"
    query = f"SELECT kind, at FROM learning_attempts WHERE evidence AND NOT success AND at <= ? {latest}"
    caught = db.execute(query, (as_of,)).fetchall()
    since = caught[-1]["at"] if len(caught) == WINDOW else 0
    query = f"SELECT kind, at FROM learning_results WHERE slipped AND at BETWEEN ? AND ? {latest}"
    checks = Checks(defaultdict(float), defaultdict(float), settings.reported_share)
    for counts, rows in ((checks.caught, caught), (checks.missed, db.execute(query, (since, as_of)))):
        for kind, at in rows:
            counts[kind] += settings.decay(as_of - at)
    return checks
