"""Which subtasks start next, and when the gates run. These only decide: the clock is passed in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

from swarm.model.lifecycle import ACTIVE, SETTLED
from swarm.model.task import Task
from swarm.planning import graph
from swarm.records.cells import needs_of, urgency

GATHER_SHARE = 0.15  # of a gate's time, spent waiting for more changes to test with the first
MAX_GATHER_SECONDS = 5


class Scheduler:
    def __init__(self, overlap: Callable[[str, str], object]) -> None:
        self._overlap = lru_cache(maxsize=50_000)(overlap)
        self._shape: object = None
        self._order: list[str] = []

    def startable(self, subtasks: Mapping[str, Task], batch: int) -> Iterator[Task]:
        """Those whose dependencies have merged and whose files are free, by priority, then longest path.

        A subtask that the caller sets running before it asks for the next one takes its files.
        """
        taken = [pattern for each in subtasks.values() if each.status in ACTIVE for pattern in each.held]
        for subtask in map(subtasks.__getitem__, self._by_urgency(subtasks)):
            if (
                subtask.status == "pending"
                and subtask.batch <= batch
                and not subtask.outside_needs
                and all(subtasks[need].status in SETTLED for need in subtask.needs)
                and not any(self._overlap(ours, theirs) for ours in subtask.held for theirs in taken)
            ):
                yield subtask
                if subtask.status in ACTIVE:
                    taken += subtask.held

    def _by_urgency(self, subtasks: Mapping[str, Task]) -> list[str]:
        shape = [(subtask.id, subtask.needs, subtask.brief.priority) for subtask in subtasks.values()]
        if shape != self._shape:
            listed = list(subtasks.values())
            paths = graph.remaining_paths(needs_of(listed), [subtask.brief.complexity for subtask in listed])
            self._shape = shape
            priorities = urgency(listed)
            order = sorted(range(len(listed)), key=lambda at: (priorities[at], -paths[at]))
            self._order = [listed[index].id for index in order]
        return self._order


class MergeLane:
    """One merge runs at a time. Workers that start together end together, so it may wait for them."""

    def __init__(self) -> None:
        self.gathering_until: float | None = None
        self._busy_since: float | None = None
        self._window = 0.0

    @property
    def is_busy(self) -> bool:
        return self._busy_since is not None

    def should_gather(self, now: float, queued: Sequence[Task], running: Sequence[Task]) -> bool:
        """Whether an attempt that has had as long as those now waiting is still running."""
        self.gathering_until = self.gathering_until or now + self._window
        latest = max(task.last.started for task in queued)
        return now < self.gathering_until and any(
            task.last.started <= latest + self._window for task in running
        )

    def pause(self, now: float, most: float) -> float:
        """How long the loop may sleep."""
        return min(max(self.gathering_until - now, 0), most) if self.gathering_until else most

    def begin(self, now: float) -> None:
        self._busy_since, self.gathering_until = now, None

    def end(self, now: float, *, one_gate_run: bool) -> None:
        if one_gate_run and self._busy_since:
            self._window = min(GATHER_SHARE * (now - self._busy_since), MAX_GATHER_SECONDS)
        self._busy_since = None
