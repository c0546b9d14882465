"""Task Master's `tasks.json`: one list, or a list for each tag."""

from pathlib import Path
from typing import Any

from hive.exchange.rows import RowPart
from hive.exchange.tasks import ListedTask, TaskList, priority_from, status_from

_MAIN_TAG = "master"
_DERIVED = ("parentId", "parentTaskId", "parentTask", "isSubtask", "updatedAt")


class _Task(RowPart):
    id: str
    title: str
    description: str = ""
    details: str = ""
    status: str = "pending"
    priority: str = ""
    dependencies: list[str] = []  # noqa: RUF012
    subtasks: list[Any] = []  # noqa: RUF012


def tags_of(document: Any) -> dict[str, list[Any]]:
    """The tasks under each tag. It is empty for another kind of file."""
    if not isinstance(document, dict):
        return {}
    tags = {_MAIN_TAG: document} if isinstance(document.get("tasks"), list) else document
    found = {
        tag: held["tasks"]
        for tag, held in tags.items()
        if isinstance(held, dict) and isinstance(held.get("tasks"), list)
    }
    # An editor's tasks.json has a list of that name too.
    tasks = [task for tasks in found.values() for task in tasks]
    return found if not tasks or any(isinstance(task, dict) and "title" in task for task in tasks) else {}


def read(path: Path, document: Any) -> list[TaskList]:
    return [_read_tag(path, tag, tasks) for tag, tasks in tags_of(document).items()]


def _read_tag(path: Path, tag: str, given_tasks: list[Any]) -> TaskList:
    found = TaskList("Task Master", path, "tm", "" if tag == _MAIN_TAG else tag)
    wanted: dict[ListedTask, list[str]] = {}
    for place, given in enumerate(given_tasks, 1):
        where = f"Task {place} of {tag}"
        if not (parsed := found.parse(_Task, given, where)):
            continue
        task = found.add(_task(found, parsed, None))
        wanted[task] = [key.strip() for key in parsed.dependencies]
        children = {
            found.add(_task(found, subtask, task)): subtask
            for number, one in enumerate(parsed.subtasks, 1)
            if (subtask := found.parse(_Task, one, f"{where}, subtask {number}"))
        }
        keys = {child.key for child in children}
        for child, own in children.items():
            # A bare number names a sibling where there is one, and otherwise a task.
            as_siblings = {key.strip(): f"{task.key}.{key.strip()}" for key in own.dependencies}
            wanted[child] = [full if full in keys else key for key, full in as_siblings.items()]
    found.link(wanted)
    return found


def _task(found: TaskList, given: _Task, parent: ListedTask | None) -> ListedTask:
    extra = {name: value for name, value in given.extra.items() if name not in _DERIVED and value}
    priority = priority_from(given.priority)
    fields = {
        "description": given.description,
        "design": given.details or None,
        "acceptance_criteria": extra.pop("acceptanceCriteria", None),
        "test_strategy": extra.pop("testStrategy", None),
        "priority": parent.fields["priority"] if parent and priority is None else priority,
        "labels": [found.part],
    }
    key, status = given.id.strip(), status_from(given.status)
    if parent:
        key = key if key.startswith(f"{parent.key}.") else f"{parent.key}.{key}"
        status = "closed" if parent.status == "closed" else status  # Task Master would never offer it
    return ListedTask(key, given.title, status, extra | fields, parent)
