"""Taking turns by rank. A semaphore would serve threads in whatever order they happened to arrive."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self, at_once: int) -> None:
        self._free = at_once
        self._waiting: list[int] = []
        self._changed = threading.Condition()

    @contextmanager
    def take(self, rank: int) -> Iterator[None]:
        """Of those that wait, the lowest rank goes next."""
        with self._changed:
            self._waiting.append(rank)
            try:
                self._changed.wait_for(lambda: self._free and rank == min(self._waiting))
            finally:
                self._waiting.remove(rank)
                self._changed.notify_all()
            self._free -= 1
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()
