"""The `[learning]` table of `swarm.toml`."""

import math
from typing import Any, NamedTuple

from hive.config import read_config
from hive.errors import Refusal, did_you_mean
from hive.repo import Repo

DAY = 86_400


class Settings(NamedTuple):
    # The score of an outcome
    success_weight: float = 0.4
    speed_weight: float = 0.2
    errors_weight: float = 0.2
    retries_weight: float = 0.2
    fast_minutes: float = 5
    slow_minutes: float = 30
    speed_scores: tuple[float, ...] = (1, 0.6, 0.2)  # fast, in between, slow
    error_scores: tuple[float, ...] = (1, 0.6, 0.6, 0.2)  # by count; the last stands for any more
    retry_scores: tuple[float, ...] = (1, 0.7, 0.3)
    helpful_score: float = 0.7
    # The maturity of a pattern
    half_life_days: float = 90
    min_evidence: float = 3
    proven_evidence: float = 5
    proven_share: float = 0.15
    deprecated_share: float = 0.30
    avoid_share: float = 0.60
    candidate_weight: float = 0.5
    established_weight: float = 1
    proven_weight: float = 1.5
    deprecated_weight: float = 0
    # Choosing and searching
    exploration: float = 0.25
    search_by_meaning: bool = False
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"

    @property
    def half_life(self) -> float:
        return self.half_life_days * DAY

    def decay(self, age_seconds: float) -> float:
        return math.pow(0.5, max(age_seconds, 0) / self.half_life)


_SHARES = ("helpful_score", "proven_share", "deprecated_share", "avoid_share", "exploration")
_RANGES = {"half_life_days": (0.01, 36_500.0)} | dict.fromkeys(_SHARES, (0.0, 1.0))


def read_settings(repo: Repo) -> Settings:
    table = read_config(repo).get("learning", {})
    if not isinstance(table, dict):
        raise _invalid("is not a table. Write it as [learning] with keys below it")
    settings = Settings(**{key: _checked(key, value) for key, value in table.items()})
    if len(settings.speed_scores) != 3:
        raise _invalid("speed_scores needs three numbers: fast, in between and slow")
    if settings.fast_minutes > settings.slow_minutes:
        raise _invalid("fast_minutes is above slow_minutes. Lower it")
    if not any(
        (settings.success_weight, settings.speed_weight, settings.errors_weight, settings.retries_weight)
    ):
        raise _invalid("gives every part of the score a weight of 0. Raise one")
    return settings


def _checked(key: str, value: Any) -> Any:
    if key not in Settings._fields:
        hint = did_you_mean(key, Settings._fields) or f" The keys are: {', '.join(Settings._fields)}."
        raise Refusal("invalid", f"[learning] in swarm.toml has no key {key!r}.{hint}")
    default = Settings._field_defaults[key]
    if isinstance(default, bool | str):
        if type(value) is not type(default):
            raise _invalid(
                f"{key} is {value!r}. Give {'text' if isinstance(default, str) else 'true or false'}"
            )
        return value
    if isinstance(default, tuple):
        if not (isinstance(value, list) and value and all(_within(part, 0, 1) for part in value)):
            raise _invalid(f"{key} is {value!r}. Give a list of numbers from 0 to 1")
        return tuple(value)
    low, high = _RANGES.get(key, (0.0, 100_000.0))
    if not _within(value, low, high):
        raise _invalid(f"{key} is {value!r}. Give a number from {low:g} to {high:g}")
    return value


def _within(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def _invalid(fault: str) -> Refusal:
    return Refusal("invalid", f"[learning] in swarm.toml: {fault}.")
