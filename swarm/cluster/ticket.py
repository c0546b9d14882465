"""An order under way on a host, whose log and actions arrive as if it ran here."""

import secrets
import threading
from pathlib import Path

from swarm.agents import OnAction
from swarm.cluster.messages import News


class Ticket:
    def __init__(self, run: str, log: Path, stop: threading.Event, on_action: OnAction) -> None:
        self.id = f"hiveswarm-{run}-{secrets.token_hex(8)}"  # also the key of its Dask task
        self.log = log
        self.stop = stop
        self.on_action = on_action
        self.delivered = 0
        self._action: object = None
        self._is_over = False
        self._lock = threading.Lock()

    def take(self, news: News) -> None:
        with self._lock:
            if self._is_over:
                return
            if news.action and news.action != self._action:  # first, so that a full disk hides no cost
                self._action = news.action
                self.on_action(*news.action)
            if fresh := news.log[self.delivered - news.offset :]:
                with self.log.open("ab", buffering=0) as file:
                    self.delivered += file.write(fresh)

    def close(self) -> None:
        """A poll may still be on its way."""
        with self._lock:
            self._is_over = True
