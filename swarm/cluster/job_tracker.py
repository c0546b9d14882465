"""A job as the coordinator sees it. Its log and its actions arrive as if it ran on this machine."""

import secrets
import threading
from pathlib import Path

from swarm.agents import OnAction
from swarm.cluster.messages import JobProgress


class JobTracker:
    def __init__(self, run: str, log: Path, stop: threading.Event, on_action: OnAction) -> None:
        self.id = f"hiveswarm-{run}-{secrets.token_hex(8)}"  # also the key of its Dask task
        self.log = log
        self.stop = stop
        self.on_action = on_action
        self.received = 0  # bytes of its log
        self._action: object = None
        self._is_over = False
        self._lock = threading.Lock()

    def update(self, progress: JobProgress) -> None:
        with self._lock:
            if self._is_over:
                return
            # The action comes first, so that a full disk hides no cost.
            if progress.action and progress.action != self._action:
                self._action = progress.action
                self.on_action(*progress.action)
            if fresh := progress.log[self.received - progress.offset :]:
                with self.log.open("ab", buffering=0) as file:
                    self.received += file.write(fresh)

    def close(self) -> None:
        """Ignore the answer to a poll that is still on its way."""
        with self._lock:
            self._is_over = True
