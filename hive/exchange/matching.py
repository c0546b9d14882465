"""Finding the cell that an earlier import made from a task.

People renumber a list and reword its tasks, so neither a task's key nor its title is enough alone.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from rapidfuzz import fuzz

from hive.exchange.tasks import ListedTask

ALIKE, NEARLY_EQUAL = 75, 93  # out of 100
MAX_COMPARISONS = 1_000_000


class Imported(NamedTuple):
    id: str
    key: str
    title: str  # as it was imported
    status: str  # as it is in the hive now


def match(tasks: list[ListedTask], cells: list[Imported]) -> dict[ListedTask, Imported]:
    """Each cell goes to one task at most."""
    matched: dict[ListedTask, Imported] = {}
    identities: tuple[Callable[[ListedTask | Imported], Hashable], ...] = (
        lambda one: (one.key, one.key and one.title),  # a list has one epic, whatever its title
        lambda one: (bool(one.key), one.title),
    )
    for identity in identities:
        alike: defaultdict[Hashable, deque[Imported]] = defaultdict(deque)
        for cell in cells:
            alike[identity(cell)].append(cell)
        matched |= {task: alike[identity(task)].popleft() for task in tasks if alike[identity(task)]}
        tasks, cells = _unmatched(tasks, cells, matched)
    taken: set[Imported] = set()
    for _, task, cell in sorted(_candidates(tasks, cells), key=lambda candidate: -candidate[0]):
        if task not in matched and cell not in taken:
            matched[task] = cell
            taken.add(cell)
    return matched


def _unmatched(
    tasks: list[ListedTask], cells: list[Imported], matched: dict[ListedTask, Imported]
) -> tuple[list[ListedTask], list[Imported]]:
    taken = set(matched.values())
    return [task for task in tasks if task not in matched], [cell for cell in cells if cell not in taken]


def _candidates(
    tasks: list[ListedTask], cells: list[Imported]
) -> Iterator[tuple[float, ListedTask, Imported]]:
    by_key = {cell.key: [cell] for cell in cells}
    are_few = len(tasks) * len(cells) <= MAX_COMPARISONS
    for task in tasks:
        for cell in cells if are_few else by_key.get(task.key, ()):
            score = fuzz.ratio(task.title, cell.title, processor=str.lower)
            # To mistake a new task for one that is closed or claimed would hide work, so that takes more.
            if cell.status not in ("open", task.status):
                needed = ALIKE if task.key == cell.key else NEARLY_EQUAL
            else:
                needed = 0 if task.key == cell.key else ALIKE
            if score >= needed:
                yield score, task, cell
