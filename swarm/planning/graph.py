"""The order of subtasks. `needs[i]` lists the indexes that subtask i waits for."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from swarm.model.task import Task

Needs = Sequence[Sequence[int]]


def needs_of(tasks: list[Task]) -> list[list[int]]:
    index = {task.id: position for position, task in enumerate(tasks)}
    return [[index[need] for need in task.needs if need in index] for task in tasks]


def in_order(needs: Needs) -> list[int]:
    return list(TopologicalSorter(dict(enumerate(needs))).static_order())


def break_cycles(needs: Needs, most: int = 20) -> tuple[list[list[int]], list[list[int]] | None]:
    """The cycles, and the graph with one edge of each removed (None if there are more than `most`)."""
    left, cycles = [list(dict.fromkeys(each)) for each in needs], []
    for _ in range(most + 1):
        try:
            in_order(left)
        except CycleError as error:
            cycle = error.args[1][::-1]
            cycles.append(cycle)
            left[cycle[0]].remove(cycle[1])
        else:
            return cycles, left
    return cycles, None


def ancestors(needs: Needs) -> list[int]:
    """For each subtask, a bit for every one that it waits for, directly or not."""
    bits = [0] * len(needs)
    for index in in_order(needs):
        for need in needs[index]:
            bits[index] |= bits[need] | 1 << need
    return bits


def batches(needs: Needs, stated: Sequence[int | None], *, by_depth: bool) -> list[int]:
    """Each subtask's batch. One that states none goes as early as its dependencies allow."""
    step = int(by_depth and all(batch is None for batch in stated))
    first = min((batch for batch in stated if batch is not None), default=0)
    found = [first] * len(needs)
    for index in in_order(needs):
        found[index] = max([first, stated[index] or 0, *(found[need] + step for need in needs[index])])
    return found


def levels(needs: Needs) -> list[int]:
    """Each subtask's depth: 0 if it waits for nothing."""
    return batches(needs, [None] * len(needs), by_depth=True)


def remaining_paths(needs: Needs, weights: Sequence[float]) -> list[float]:
    """For each subtask, the weight of the heaviest chain that starts with it."""
    paths = list(weights)
    for index in reversed(in_order(needs)):
        for need in needs[index]:
            paths[need] = max(paths[need], weights[need] + paths[index])
    return paths


def inherited_priorities(needs: Needs, own: Sequence[int]) -> list[int]:
    """Each subtask's priority, or that of a more urgent one which waits for it. 0 is the most urgent."""
    found = list(own)
    for index in reversed(in_order(needs)):
        for need in needs[index]:
            found[need] = min(found[need], found[index])
    return found
