"""Taking turns by rank. A semaphore would serve threads in whatever order they happened to arrive."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self, at_once: int, seconds: float) -> None:
        """A turn stops counting after `seconds`, so that one that hangs does not hold up the rest."""
        self._at_once = at_once
        self._seconds = seconds
        self._waiting: list[int] = []
        self._ends: list[float] = []  # of the turns under way, earliest first
        self._changed = threading.Condition()

    @contextmanager
    def take(self, rank: int) -> Iterator[None]:
        """Of those that wait, the lowest rank goes next."""
        with self._changed:
            self._waiting.append(rank)
            try:
                while (left := self._seconds_until_free()) or rank != min(self._waiting):
                    self._changed.wait(left or None)
            finally:
                self._waiting.remove(rank)
                self._changed.notify_all()
            self._ends.append(end := time.monotonic() + self._seconds)
        try:
            yield
        finally:
            with self._changed:
                self._ends.remove(end)
                self._changed.notify_all()

    def _seconds_until_free(self) -> float:
        if len(self._ends) < self._at_once:
            return 0
        return max(self._ends[-self._at_once] - time.monotonic(), 0)
