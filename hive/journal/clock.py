"""Ids for new operations.

An id follows every id that this clone knows, except those that are ahead of its clock. Otherwise one wrong
clock would move every clone into the future for good. An id from the future is followed only by operations on
the same target, which take it as a prefix and add an id of the present.
"""

import sqlite3

from hive.journal.operation import next_id, stamp
from hive.times import micros

MAX_DRIFT_SECONDS = 60
_LENGTH = 24  # of an id with no prefix


class Clock:
    """It serves one transaction."""

    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self.db, self.now = db, now
        self.horizon = stamp(micros(now + MAX_DRIFT_SECONDS))
        self.latest = self._latest_where("1")
        self.knows_future = self.latest >= self.horizon
        if self.knows_future:
            self.latest = self._latest_where("id < ?", self.horizon)
        self.prefixed: dict[str, str] = {}  # the last id given to each target that is in the future

    def next_id(self, target: str) -> str:
        self.latest = next_id(self.now, self.latest)
        if not self.knows_future:
            return self.latest
        ahead = self.prefixed.get(target) or self._latest_where("target = ?", target)
        if ahead < self.latest:
            return self.latest
        own = without_prefix(ahead)
        if own != ahead and own < self.horizon:
            self.latest = next_id(self.now, max(own, self.latest))
            ahead = ahead.removesuffix(own)
        self.prefixed[target] = ahead + self.latest
        return self.prefixed[target]

    def _latest_where(self, test: str, *values: str) -> str:
        return self.db.execute(f"SELECT max(id) FROM operations WHERE {test}", values).fetchone()[0] or ""


def without_prefix(id: str) -> str:
    """The part of an id that says when it was made."""
    return id[-_LENGTH:] if len(id) >= 2 * _LENGTH else id
