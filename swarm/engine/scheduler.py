"""Which subtasks start next. This only decides: it reads no clock, database or repository."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from swarm.planning import graph
from swarm.runs.cells import needs_of
from swarm.runs.state import ACTIVE, SETTLED, Subtask


def held_by(subtask: Subtask) -> list[str]:
    return [*subtask.files, *subtask.also_held]


class Scheduler:
    def __init__(self, overlap: Callable[[str, str], object]) -> None:
        self._overlap = lru_cache(maxsize=50_000)(overlap)
        self._shape: object = None
        self._order: list[str] = []

    def startable(self, subtasks: Mapping[str, Subtask], batch: int) -> Iterator[Subtask]:
        """Those whose dependencies have merged and whose files are free, longest remaining path first.

        A subtask that the caller sets running before it asks for the next one takes its files.
        """
        taken = [pattern for each in subtasks.values() if each.status in ACTIVE for pattern in held_by(each)]
        for subtask in map(subtasks.__getitem__, self._by_urgency(subtasks)):
            if (
                subtask.status == "pending"
                and subtask.batch <= batch
                and not subtask.outside_needs
                and all(subtasks[need].status in SETTLED for need in subtask.needs)
                and not any(self._overlap(ours, theirs) for ours in held_by(subtask) for theirs in taken)
            ):
                yield subtask
                if subtask.status in ACTIVE:
                    taken += held_by(subtask)

    def _by_urgency(self, subtasks: Mapping[str, Subtask]) -> list[str]:
        shape = [(subtask.id, subtask.needs) for subtask in subtasks.values()]
        if shape != self._shape:
            listed = list(subtasks.values())
            paths = graph.remaining_paths(needs_of(listed), [subtask.complexity for subtask in listed])
            self._shape = shape
            self._order = [
                listed[index].id for index in sorted(range(len(listed)), key=lambda at: -paths[at])
            ]
        return self._order
