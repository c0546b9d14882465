"""An order under way on this host, and the news that it has for the coordinator."""

import threading
from collections.abc import Callable
from pathlib import Path

from swarm.agents import Usage
from swarm.cluster.messages import News


class Task(threading.Event):
    """An order under way. As an event it is the order's `stop`, which also sets itself."""

    def __init__(self, is_orphan: Callable[[], bool]) -> None:
        super().__init__()
        self.is_orphan = is_orphan
        self.log: Path | None = None
        self.log_start = 0
        self.delivered = 0
        self.action: tuple[str, Usage] | None = None

    def is_set(self) -> bool:
        if self.is_orphan():
            self.set()
        return super().is_set()

    def on_action(self, action: str, usage: Usage) -> None:
        self.action = (action, usage)

    def log_to(self, log: Path) -> None:
        log.touch()
        self.log_start, self.log = log.stat().st_size, log

    def news(self, most: int = -1) -> News:
        offset = self.delivered
        if self.log is None:
            return News(offset, b"", self.action)
        with self.log.open("rb") as file:
            file.seek(self.log_start + offset)
            return News(offset, file.read(most), self.action)
