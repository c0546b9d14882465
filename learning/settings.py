"""The `[learning]` table of `swarm.toml`."""

import math
from dataclasses import dataclass
from typing import Annotated

from hive.config import Constraints, read_table
from hive.repo import Repo

DAY = 86_400

Number = Annotated[float, Constraints(ge=0, le=100_000)]
Share = Annotated[float, Constraints(ge=0, le=1)]
Scores = Annotated[tuple[Share, ...], Constraints(min_length=1)]
ThreeScores = Annotated[tuple[Share, ...], Constraints(min_length=3, max_length=3)]


@dataclass(frozen=True)
class Settings:
    # The score of an outcome
    success_weight: Number = 0.4
    speed_weight: Number = 0.2
    errors_weight: Number = 0.2
    retries_weight: Number = 0.2
    fast_minutes: Number = 5
    slow_minutes: Number = 30
    speed_scores: ThreeScores = (1, 0.6, 0.2)  # fast, in between, slow
    error_scores: Scores = (1, 0.6, 0.6, 0.2)  # by count; the last stands for any more
    retry_scores: Scores = (1, 0.7, 0.3)
    helpful_score: Share = 0.7
    # The maturity of a pattern
    half_life_days: Annotated[float, Constraints(ge=0.01, le=36_500)] = 90
    min_evidence: Number = 3
    proven_evidence: Number = 5
    proven_share: Share = 0.15
    deprecated_share: Share = 0.30
    avoid_share: Share = 0.60
    candidate_weight: Number = 0.5
    established_weight: Number = 1
    proven_weight: Number = 1.5
    deprecated_weight: Number = 0
    # Choosing and searching
    apply: bool = True  # False still records, but changes nothing in a run
    # The share of subtasks that starting on a cheap tier may lose to failures which the checks miss.
    tolerated_loss: Share = 0.015
    # The share of those missed failures that ever come to light.
    reported_share: Annotated[float, Constraints(ge=0.01, le=1)] = 0.5
    exploration: Share = 0.1
    search_by_meaning: bool = False
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"

    def __post_init__(self) -> None:
        if self.fast_minutes > self.slow_minutes:
            raise ValueError("fast_minutes is above slow_minutes")
        if not any((self.success_weight, self.speed_weight, self.errors_weight, self.retries_weight)):
            raise ValueError("every part of the score has a weight of 0")

    @property
    def half_life(self) -> float:
        return self.half_life_days * DAY

    def decay(self, age_seconds: float) -> float:
        return math.pow(0.5, max(age_seconds, 0) / self.half_life)


def read_settings(repo: Repo) -> Settings:
    return read_table(repo, "learning", Settings)
