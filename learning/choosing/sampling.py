"""Thompson sampling, narrowed: a full draw explores more than people would pay for."""

import random
from dataclasses import dataclass


@dataclass
class TrackRecord:
    """Weighted successes and failures."""

    successes: float = 0
    failures: float = 0

    def add(self, success: float, weight: float) -> None:
        self.successes += weight * success
        self.failures += weight * (1 - success)

    @property
    def total(self) -> float:
        return self.successes + self.failures

    @property
    def rate(self) -> float:
        return self.successes / self.total

    def draw(self, dice: random.Random, exploration: float) -> float:
        """A plausible success rate: the mean at exploration 0, a draw from the posterior at 1."""
        return self.rate + exploration * (dice.betavariate(self.successes, self.failures) - self.rate)
