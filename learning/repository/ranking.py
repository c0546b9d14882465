"""Which files a task will touch."""

import heapq
import math
from collections import defaultdict

from hive.store import Store
from learning.repository.index import with_index
from learning.repository.signals import Signal, Signals

# Fitted by benchmarks/learning/fit_files.py.
WEIGHTS = {
    "similar": 3.45,
    "by_word": 0.88,
    "best_word": 1.33,
    "recent": 1.27,
    "named": 1.52,
    "name": 1.47,
    "whole_name": 0.64,
    "folder": 2.87,
    "content": 2.32,
    "mentions": 1.11,
}


def read_signals(store: Store, task: str) -> dict[str, Signal]:
    return with_index(store.repo, lambda index: Signals(index, task).read(), contents=True)


def rank(signals: dict[str, Signal], weights: dict[str, float], limit: int) -> list[str]:
    scores: Signal = defaultdict(float)
    for name, signal in signals.items():
        for path, value in signal.items():
            scores[path] += weights[name] * math.sqrt(value)
    return heapq.nlargest(limit, scores, key=lambda path: (scores[path], path))


def suggest_files(store: Store, task: str, limit: int = 10) -> list[str]:
    """Tracked files, the likeliest first."""
    return rank(read_signals(store, task), WEIGHTS, limit)
