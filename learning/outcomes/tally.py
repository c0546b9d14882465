"""Decayed counts that take the same time to read however many outcomes there are.

Decay shrinks every observation by the same factor, so a running sum of weights, fixed at the start of an era,
only needs scaling to the present. The sums are integers: no order of arrival changes even the last digit.
"""

import math
import sqlite3
from collections import Counter, defaultdict

UNIT = 2**30
HALF_LIVES_PER_ERA = 4  # eras keep the sums within 64 bits


class Tally:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.half_life: float = db.execute("SELECT seconds FROM learning_half_life").fetchone()[0]

    def add(self, pattern: str, feedback: str, at: float, outcome: str) -> None:
        insert = "INSERT OR IGNORE INTO learning_observations VALUES (?, ?, ?, ?)"
        if self.db.execute(insert, (pattern, feedback, at, outcome)).rowcount:
            self._shift(pattern, feedback, *self._weigh(at))

    def remove(self, pattern: str, feedback: str, at: float, outcome: str) -> None:
        delete = "DELETE FROM learning_observations WHERE (pattern, feedback, at, outcome) = (?, ?, ?, ?)"
        if self.db.execute(delete, (pattern, feedback, at, outcome)).rowcount:
            era, weight = self._weigh(at)
            self._shift(pattern, feedback, era, -weight)

    def recount(self, pattern: str) -> None:
        sums: Counter[tuple[str, int]] = Counter()
        query = "SELECT feedback, at FROM learning_observations WHERE pattern = ?"
        for feedback, at in self.db.execute(query, (pattern,)):
            era, weight = self._weigh(at)
            sums[feedback, era] += weight
        self.db.execute("DELETE FROM learning_tallies WHERE pattern = ?", (pattern,))
        for (feedback, era), weight in sums.items():
            self._shift(pattern, feedback, era, weight)

    def set_half_life(self, seconds: float) -> None:
        self.half_life = seconds
        self.db.execute("UPDATE learning_half_life SET seconds = ?", (seconds,))
        for (pattern,) in self.db.execute("SELECT pattern FROM learning_patterns").fetchall():
            self.recount(pattern)

    def read(self, as_of: float) -> dict[str, dict[str, float]]:
        """Each pattern's decayed count of each feedback, from what was observed up to `as_of`."""
        current, _ = self._weigh(as_of)
        query = "SELECT * FROM learning_tallies WHERE era <= ?"
        sums = {(row[0], row[1], row[2]): row[3] for row in self.db.execute(query, (current,))}
        query = "SELECT pattern, feedback, at FROM learning_observations WHERE at > ? AND at <= ?"
        era_end = (current + 1) * HALF_LIVES_PER_ERA * self.half_life
        for pattern, feedback, at in self.db.execute(query, (as_of, era_end)):
            era, weight = self._weigh(at)
            if (pattern, feedback, era) in sums:
                sums[pattern, feedback, era] -= weight
        counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for (pattern, feedback, era), weight in sums.items():
            if weight:
                half_lives = as_of / self.half_life - era * HALF_LIVES_PER_ERA
                counts[pattern][feedback] += weight / UNIT * math.pow(0.5, half_lives)
        return counts

    def _weigh(self, at: float) -> tuple[int, int]:
        era, half_lives = divmod(at / self.half_life, HALF_LIVES_PER_ERA)
        return int(era), round(UNIT * math.pow(2, half_lives))

    def _shift(self, pattern: str, feedback: str, era: int, weight: int) -> None:
        self.db.execute(
            "INSERT INTO learning_tallies VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET weight = weight + excluded.weight",
            (pattern, feedback, era, weight),
        )
