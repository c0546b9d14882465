"""Running gates side by side, each in a workspace of its own, and alone where that matters."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from swarm.judge.running import GateRequest, GateRun, Stopped

MAX_SLOTS = 16
MAX_WAITING = 1_000
POLL_SECONDS = 0.05

StoppableGateRunner = Callable[[threading.Event, GateRequest], list[GateRun]]


class LinkedStop(threading.Event):
    """Stops one piece of work. It is also set when any of the events that it is part of is."""

    def __init__(self, *wider: threading.Event) -> None:
        super().__init__()
        self._wider = wider

    def is_set(self) -> bool:
        return super().is_set() or any(each.is_set() for each in self._wider)


class _Turn:
    def __init__(self, stop: threading.Event, *, is_alone: bool) -> None:
        self.stop = LinkedStop(stop)
        self.is_alone = is_alone
        self.had_company = False
        self.slot = 0


class GateSlots:
    """Called with a request, it runs that. It may be called from several threads.

    A request that may not share the machine ends the runs that may, which start again after it.
    """

    def __init__(self, check: StoppableGateRunner, stop: threading.Event) -> None:
        self.room = 1  # how many runs may be under way
        self._check = check
        self.stop = LinkedStop(stop)
        self._changed = threading.Condition()
        self._running: list[_Turn] = []
        self._waiting: list[_Turn] = []
        self._started: dict[object, tuple[Future[list[GateRun]], threading.Event]] = {}
        self._threads = ThreadPoolExecutor(MAX_WAITING)

    def __call__(self, request: GateRequest) -> list[GateRun]:
        with self._changed:
            future, unwanted = self._started.get(_key(request), (None, self.stop))
        return future.result() if future and not unwanted.is_set() else self._run(request, self.stop)

    @property
    def is_full(self) -> bool:
        """Whether another run would have to wait."""
        with self._changed:
            return len(self._running) + len(self._waiting) >= self.room

    def start(self, request: GateRequest, unwanted: threading.Event) -> None:
        """Begin a run that will be asked for. Its answer is kept until `unwanted` is set."""
        with self._changed:
            self._started = {key: each for key, each in self._started.items() if not each[1].is_set()}
            if _key(request) not in self._started:
                future = self._threads.submit(self._run, request, LinkedStop(self.stop, unwanted))
                self._started[_key(request)] = future, unwanted

    def close(self) -> None:
        self.stop.set()
        self._threads.shutdown()

    def _run(self, request: GateRequest, stop: threading.Event) -> list[GateRun]:
        is_alone = not request.may_share
        while True:
            with self._turn(stop, is_alone=is_alone) as turn:
                try:
                    runs = self._check(turn.stop, replace(request, slot=turn.slot))
                except Stopped:
                    continue  # it waits for another turn, unless the whole request was stopped
            # Its tests may have talked to the server of another commit, and passed.
            is_alone = turn.had_company and any(run.footprint.shared for run in runs)
            if not is_alone:
                return [replace(run, had_company=turn.had_company) for run in runs]

    @contextmanager
    def _turn(self, stop: threading.Event, *, is_alone: bool) -> Iterator[_Turn]:
        turn = _Turn(stop, is_alone=is_alone)
        with self._changed:
            self._waiting.append(turn)
            self._waiting.sort(key=lambda each: not each.is_alone)
            try:
                while not (stop.is_set() or self._may_begin(turn)):
                    if is_alone:
                        for other in self._running:
                            if not other.is_alone:
                                other.stop.set()
                    self._changed.wait(POLL_SECONDS)
            finally:
                self._waiting.remove(turn)
                self._changed.notify_all()
            if stop.is_set():
                raise Stopped
            turn.slot = next(slot for slot in count() if all(slot != each.slot for each in self._running))
            self._running.append(turn)
            for each in self._running:
                each.had_company |= len(self._running) > 1
        try:
            yield turn
        finally:
            with self._changed:
                self._running.remove(turn)
                self._changed.notify_all()

    def _may_begin(self, turn: _Turn) -> bool:
        room = 1 if any(each.is_alone for each in [turn, *self._running]) else self.room
        return self._waiting[0] is turn and len(self._running) < room


def _key(request: GateRequest) -> object:
    return request.commit, request.may_share, request.only_files, *(gate.command for gate in request.gates)
