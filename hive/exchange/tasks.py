"""A list of tasks as a reader finds it, before its tasks have ids in the hive."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from hive.errors import Refusal
from hive.exchange.rows import plain_word
from hive.validation import faults

MAX_FILE_BYTES = 100_000_000
MAX_TASKS = 20_000

Model = TypeVar("Model", bound=BaseModel)

_STATUSES = {
    **dict.fromkeys(("", "pending", "todo", "to do", "backlog", "ready", "not started"), "open"),
    **dict.fromkeys(("in progress", "doing", "wip"), "in_progress"),
    **dict.fromkeys(("done", "complete", "completed", "cancelled", "canceled", "won't do"), "closed"),
}
_PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "low": 3} | {f"p{n}": n for n in range(5)}


class ImportEntry(NamedTuple):
    """One row to import, in the shape of `issues.jsonl`, or the reason why there is none."""

    where: str  # such as "Line 3"
    row: dict[str, Any] | Refusal
    percent_read: int = 0


@dataclass(eq=False)
class ListedTask:
    key: str  # what its list calls it, such as "2.1". It is "" for the list's epic.
    title: str
    status: str
    fields: dict[str, Any] = field(default_factory=dict)  # any others of `issues.jsonl`
    parent: "ListedTask | None" = None
    after: list["ListedTask"] = field(default_factory=list)


@dataclass
class TaskList:
    format: str
    path: Path
    name: str  # the start of its cells' ids, unless the person gives another
    part: str = ""  # tells apart the lists of one file
    tasks: list[ListedTask] = field(default_factory=list)  # in the order in which to do them
    faults: list[ImportEntry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, task: ListedTask) -> ListedTask:
        if len(self.tasks) >= MAX_TASKS:
            raise Refusal("too_large", f"{self.path} has over {MAX_TASKS:,} tasks. Split it.")
        self.tasks.append(task)
        return task

    def add_epic(self, title: str, description: str = "") -> None:
        """Put all of the tasks under one epic."""
        is_done = all(task.status == "closed" for task in self.tasks)
        fields = {"issue_type": "epic", "description": description}
        epic = ListedTask("", title, "closed" if is_done else "open", fields)
        for task in self.tasks:
            task.parent = task.parent or epic
        if self.tasks:
            self.tasks.insert(0, epic)

    def parse(self, model: type[Model], given: Any, where: str) -> Model | None:
        """None, with a fault noted, if it does not fit."""
        try:
            return validated(model, given)
        except Refusal as refusal:
            self.faults.append(ImportEntry(where, refusal))
            return None

    def link(self, wanted: dict[ListedTask, list[str]]) -> None:
        """Make each task wait for those with these keys."""
        by_key = {task.key: task for task in reversed(self.tasks)}
        for task, keys in wanted.items():
            for key in keys:
                if other := by_key.get(key):
                    task.after.append(other)
                else:
                    said = f"Task {task.key} depends on task {key[:80]}, which is not in {self.path}."
                    self.warnings.append(f"{said} That dependency is left out.")


def validated(model: type[Model], given: Any) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refusal("invalid", " ".join(faults(error)[:3])) from None


def status_from(word: str) -> str:
    """Our status for a task list's word. One that we do not know is passed on, and makes a blocked cell."""
    return _STATUSES.get(" ".join(re.split(r"[\s_-]+", plain_word(word))), word)


def priority_from(word: str) -> int | None:
    return _PRIORITIES.get(plain_word(word))


def slug(text: str) -> str:
    """Fit for a part of an id."""
    return "-".join(re.findall(r"\w+(?:\.\w+)*", text.lower()))[:60].rstrip("-.")
