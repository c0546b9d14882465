"""Which files a task will touch."""

import heapq
import math
from collections import defaultdict

from hive.store import Store
from learning.repository.index import with_index
from learning.repository.signals import Signal, Signals

# Fitted by benchmarks/learning/fit_files.py on click, sqlite-utils, git-bug, express, cobra and pytest.
WEIGHTS = {
    "similar": 3.38,
    "by_word": 0.51,
    "best_word": 1.77,
    "recent": 0.98,
    "named": 0.97,
    "name": 1.25,
    "whole_name": 0.73,
    "folder": 2.49,
    "content": 2.49,
    "mentions": 1.32,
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
