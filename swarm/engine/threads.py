"""Work that runs beside the main loop and reports back to it through one queue."""

import queue
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from hive.errors import EXPECTED, Refusal, as_refusal
from swarm.judge.running import Stopped


class Threads:
    def __init__(self, most: int, on_trouble: Callable[[Refusal], None]) -> None:
        self.under_way = 0
        self._on_trouble = on_trouble
        self._pool = ThreadPoolExecutor(most)
        self._planned: list[tuple[Callable[[], Any], Callable[[Any], None] | None]] = []
        self._news: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._heard: list[Callable[[], None]] = []

    def plan(self, work: Callable[[], Any], then: Callable[[Any], None] | None = None) -> None:
        """Have `start` begin the work. The loop later gives `then` its result, or None if there is none."""
        self.under_way += then is not None
        self._planned.append((work, then))

    def plan_stream(
        self, work: Callable[[], Iterable[Any]], take: Callable[[Any], None], end: Callable[[], None]
    ) -> None:
        """The loop gives `take` each thing that the work yields, as it comes."""

        def pass_on() -> None:
            for item in work():
                self.post(partial(take, item))

        self.plan(pass_on, lambda _: end())

    def start(self) -> None:
        for work, then in self._planned:
            future = self._pool.submit(work)
            if then:
                future.add_done_callback(partial(self._ended, then))
        self._planned = []

    def post(self, action: Callable[[], None]) -> None:
        """From any thread: have the loop do this."""
        self._news.put(action)

    def wait(self, seconds: float) -> None:
        with suppress(queue.Empty):
            self._heard.append(self._news.get(timeout=seconds))

    def take_in(self) -> None:
        """Do what has been posted so far."""
        heard, self._heard = self._heard + [self._news.get() for _ in range(self._news.qsize())], []
        for action in heard:
            action()

    def join(self) -> None:
        self._pool.shutdown()

    def _ended(self, then: Callable[[Any], None], future: Future[Any]) -> None:
        def deliver() -> None:
            self.under_way -= 1
            result = None
            try:
                result = future.result()
            except Stopped:
                pass
            except EXPECTED as error:  # the machine's trouble, such as a full disk, and no worker's fault
                self._on_trouble(as_refusal(error))
            then(result)

        self.post(deliver)
