"""A job as its host sees it."""

import threading
from collections.abc import Callable
from pathlib import Path

from swarm.agents import Usage
from swarm.cluster.messages import JobProgress


class RunningJob(threading.Event):
    """It is also the job's `stop` event, and sets itself once nobody waits for the result."""

    def __init__(self, is_abandoned: Callable[[], bool], log: Path) -> None:
        super().__init__()
        self.log = log
        self.delivered = 0  # how many bytes of the log the coordinator has
        self._is_abandoned = is_abandoned
        self._action: tuple[str, Usage] | None = None
        log.touch()
        self._log_start = log.stat().st_size  # all runs of the gates share one log

    def is_set(self) -> bool:
        if self._is_abandoned():
            self.set()
        return super().is_set()

    def on_action(self, action: str, usage: Usage) -> None:
        self._action = (action, usage)

    def progress(self, max_bytes: int = -1) -> JobProgress:
        offset = self.delivered
        with self.log.open("rb") as file:
            file.seek(self._log_start + offset)
            return JobProgress(offset, file.read(max_bytes), self._action)
