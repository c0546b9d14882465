"""Which subtasks start next, and on what. This only decides."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

from swarm.model import stack
from swarm.model.lifecycle import ACTIVE, SETTLED
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.model.workflow import Build
from swarm.planning import graph

USUAL_WIDTH = 3  # of a plan that is not known yet


class Scheduler:
    def __init__(self, overlap: Callable[[str, str], object]) -> None:
        self._overlap = lru_cache(maxsize=50_000)(overlap)
        self._shape: object = None
        self._order: list[str] = []

    def startable(self, state: RunState, arriving: Sequence[Task] = ()) -> Iterator[tuple[Task, list[Task]]]:
        """Those that can start, by priority and then longest path, each with the unmerged work that it needs.

        A subtask that the caller sets running before it asks for the next one takes its files.
        The `arriving` changes are about to join the stack, and count as if they had. A subtask that needs one
        of them takes its files while it waits.
        """
        subtasks = state.subtasks
        # Subagents work in the person's checkout.
        stacked = [] if state.run.hosted else [*stack.stacked(state), *arriving]
        in_stack = {task.id for task in stacked}
        held_back = {task.id for task in stack.held_back(state)}
        busy = [task for task in subtasks.values() if task.status in ACTIVE and task.id not in in_stack]
        for task in map(subtasks.__getitem__, self._by_urgency(subtasks)):
            if task.status != "pending" or task.batch > state.run.batch or task.outside_needs:
                continue
            needs = {each.id for each in _unmerged(state, [subtasks[need] for need in task.needs])}
            # A change that is held back may be waiting for this very subtask.
            rivals = [each for each in busy if not (task.attempts and each.id in held_back)]
            if in_stack >= needs and not any(self._meet(task, each) for each in rivals):
                needs.update(each.id for each in stacked if self._meet(task, each))
                yield task, stack.with_support(state, stacked, needs)
                if task.status in ACTIVE or any(each.id in needs for each in arriving):
                    busy.append(task)

    def rank(self, task: Task) -> int:
        """Its place in the order of `startable`. A planner or a reviewer holds up all, so it is first."""
        return self._order.index(task.id) if task.id in self._order else 0

    def _meet(self, task: Task, other: Task) -> bool:
        if other.status == "merging" and not set(task.work.conflicts).isdisjoint(other.work.changed):
            return True
        return any(self._overlap(ours, theirs) for ours in task.held for theirs in other.held)

    def _by_urgency(self, subtasks: Mapping[str, Task]) -> list[str]:
        shape = [(subtask.id, subtask.needs, subtask.brief.priority) for subtask in subtasks.values()]
        if shape != self._shape:
            listed = list(subtasks.values())
            needs = graph.needs_of(listed)
            paths = graph.remaining_paths(needs, weights(listed))
            priorities = graph.inherited_priorities(needs, [task.brief.priority for task in listed])
            order = sorted(range(len(listed)), key=lambda at: (priorities[at], -paths[at]))
            self._shape, self._order = shape, [listed[index].id for index in order]
        return self._order


def widest(state: RunState) -> int:
    """About how many workers will soon work at once."""
    left = state.with_status("pending", "running")
    levels = Counter(graph.levels(graph.needs_of(left)))
    is_planning = any(task.kind == "plan" and task.status not in SETTLED for task in state.tasks.values())
    expected = USUAL_WIDTH if is_planning and state.run.workflow.find(Build) else 0
    return min(max([expected, *levels.values()]), state.run.workflow.workers)


def weights(tasks: Sequence[Task]) -> list[int]:
    """How long each takes, compared with the others. Seconds and complexity cannot be mixed."""
    seconds = [round(task.brief.expected_seconds or 0) for task in tasks]
    return seconds if all(seconds) else [task.brief.complexity for task in tasks]


def _unmerged(state: RunState, needs: list[Task]) -> Iterator[Task]:
    """A need that changed nothing still stands for the unmerged work that it had started on."""
    for need in needs:
        if need.status not in SETTLED:
            yield need
        elif need.status == "done" and need.attempts:
            yield from _unmerged(state, stack.built_on(state, need))
