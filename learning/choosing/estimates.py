"""How long a subtask or a plan is likely to take and what it will cost, going by earlier ones."""

import json
import math
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from hive.store import Store
from learning.outcomes.ledger import ledger
from learning.settings import Settings
from learning.words import keywords

WINDOW = 200  # subtasks
RUNS = 20  # whose estimates correct the next
MIN_SUBTASKS = 3
STEP = 1.4  # how much longer a subtask is taken to be for each point of complexity
# How much more an earlier subtask counts if it had the same complexity, and the same files or words.
SAME_COMPLEXITY, ALIKE = 2, 30


class SubtaskToEstimate(NamedTuple):
    title: str
    files: Sequence[str]
    complexity: int


class SubtaskEstimate(NamedTuple):
    seconds: float | None  # of one attempt
    cost_usd: float | None  # of all its attempts


class Calibration(NamedTuple):
    runs: int = 0
    factor: float = 1  # what runs took, against their subtasks alone: gates and reviews add to it
    error: float | None = None  # the median distance of an estimate from the truth, as a share of that


class _Past(NamedTuple):
    weight: float
    complexity: int
    files: set[str]
    words: set[str]
    likely: SubtaskEstimate


def estimate_subtasks(
    store: Store, settings: Settings, subtasks: Sequence[SubtaskToEstimate]
) -> list[SubtaskEstimate]:
    now = store.now()
    rows = ledger(store).execute(
        f"SELECT * FROM (SELECT * FROM learning_outcomes ORDER BY at DESC, id DESC LIMIT {WINDOW})"
        " WHERE evidence AND success AND attempt_seconds > 0"
    )
    past = [
        _Past(
            max(settings.decay(now - row["at"]), 1e-9),
            row["complexity"] or 3,
            set(json.loads(row["files"])),
            set(keywords(row["title"])),
            SubtaskEstimate(row["attempt_seconds"], row["cost_usd"]),
        )
        for row in rows
    ]
    return [_estimate(subtask, past) for subtask in subtasks]


def _estimate(subtask: SubtaskToEstimate, past: list[_Past]) -> SubtaskEstimate:
    files, words = set(subtask.files), set(keywords(subtask.title))
    weights = [
        each.weight
        * (1 + SAME_COMPLEXITY * (each.complexity == subtask.complexity))
        * (1 + ALIKE * max(_overlap(files, each.files), _overlap(words, each.words)) ** 2)
        for each in past
    ]

    def mean(value_of: Callable[[SubtaskEstimate], float | None]) -> float | None:
        """Geometric, so that one straggler does not set the next one's limit."""
        known = [
            (weight, math.log(value * STEP ** (subtask.complexity - each.complexity)))
            for weight, each in zip(weights, past, strict=True)
            if (value := value_of(each.likely))
        ]
        if len(known) < MIN_SUBTASKS:
            return None
        return math.exp(sum(weight * log for weight, log in known) / sum(weight for weight, _ in known))

    return SubtaskEstimate(mean(lambda likely: likely.seconds), mean(lambda likely: likely.cost_usd))


def _overlap(ours: set[str], theirs: set[str]) -> float:
    return len(ours & theirs) / len(ours | theirs) if ours else 0


def calibration(store: Store, measure: str, as_of: float) -> Calibration:
    """How the latest estimates of "seconds" or "cost_usd" turned out."""
    rows = (
        ledger(store)
        .execute(
            "SELECT json_extract(estimate, '$.' || :measure) AS told,"
            " json_extract(estimate, '$.raw_' || :measure) AS raw,"
            " json_extract(estimate, '$.actual_' || :measure) AS actual"
            f" FROM (SELECT * FROM learning_runs WHERE at <= :as_of ORDER BY at DESC, id DESC"
            f" LIMIT {5 * RUNS}) WHERE told > 0 AND raw > 0 AND actual > 0 LIMIT {RUNS}",
            {"measure": measure, "as_of": as_of},
        )
        .fetchall()
    )
    if not rows:
        return Calibration()
    factor = median(actual / raw for _, raw, actual in rows)
    return Calibration(
        len(rows), factor, round(median(abs(told / actual - 1) for told, _, actual in rows), 2)
    )
