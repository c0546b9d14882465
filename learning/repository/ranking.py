"""Which files a task will touch."""

import heapq

from hive.store import Store
from learning.repository.index import open_index
from learning.repository.signals import Signals


def suggest_files(store: Store, task: str, limit: int = 10) -> list[str]:
    """Tracked files, the likeliest first."""
    with open_index(store.repo, contents=True) as index:
        features = Signals(index, task).features()
    return heapq.nlargest(limit, features, key=lambda path: (sum(features[path].values()), path))
