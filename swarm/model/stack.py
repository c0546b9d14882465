"""The merge queue as it is stored: finished changes, each on top of the one before, from the head up.

A dependant may start on a change in the stack. It joins the stack only above what it was built on.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from swarm.model.attempt import Attempt
from swarm.model.state import RunState
from swarm.model.task import Task


def stacked(state: RunState) -> list[Task]:
    """Lowest first. A change drops out with the one under it."""
    above = {place.on: task for task in state.with_status("merging") if (place := task.last.position)}
    found, tip = [], state.run.head
    while task := above.pop(tip, None):
        found.append(task)
        tip = commit_of(task)
    return found


def commit_of(task: Task) -> str:
    assert task.last.position
    return task.last.position.commit


def tip_of(state: RunState, tasks: Sequence[Task]) -> str:
    """The first commit that holds all of these changes, which are in the order of the stack."""
    return commit_of(tasks[-1]) if tasks else state.run.head


def next_to_stack(state: RunState, may_stack: Callable[[Task], bool] = lambda _: True) -> list[Task]:
    placed, found = {task.id for task in stacked(state)}, []
    for task in sorted(state.with_status("merging"), key=lambda each: each.last.number):
        is_supported = all(each.status == "merged" or each.id in placed for each in built_on(state, task))
        if task.id not in placed and not task.question and is_supported and may_stack(task):
            placed.add(task.id)
            found.append(task)
    return found


def held_back(state: RunState) -> list[Task]:
    """The finished changes that wait for work that they were built on, and that was sent back."""
    others = {task.id for task in [*stacked(state), *next_to_stack(state)]}
    return [task for task in state.with_status("merging") if task.id not in others and not task.question]


def is_busy(state: RunState) -> bool:
    """Whether an agent or the gates have work. A change that is held back gives neither any."""
    is_running = any(task.status == "running" for task in state.tasks.values())
    return is_running or bool(stacked(state) or next_to_stack(state))


def with_support(state: RunState, in_stack: Sequence[Task], ids: Iterable[str]) -> list[Task]:
    """These changes of the stack, and all in it that they were built on, lowest first."""
    wanted = set(ids)
    for task in reversed(in_stack):
        if task.id in wanted:
            wanted.update(each.id for each in built_on(state, task))
    return [task for task in in_stack if task.id in wanted]


def start_on(state: RunState, attempt: Attempt, needed: Sequence[Task]) -> None:
    """Note the changes in the stack that it needs. Its folder also gets the unrelated ones below them."""
    attempt.built_on = [task.last.number for task in needed]
    if needed:
        numbers = (task.last.number for task in stacked(state))
        attempt.beneath = list(takewhile(lambda number: number not in attempt.built_on[-1:], numbers))


def built_on(state: RunState, task: Task) -> list[Task]:
    return [state.tasks[state.attempt(number).task] for number in task.last.built_on]


def is_outdated(state: RunState, attempt: Attempt) -> bool:
    """Work that it started on has since been replaced."""
    return any(state.attempt(number).ending not in (None, "merged") for number in attempt.started_on)
