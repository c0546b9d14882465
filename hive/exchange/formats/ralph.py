"""The `prd.json` of ralph: user stories that are done one after another."""

from itertools import pairwise
from math import inf
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from hive.exchange.rows import RowPart
from hive.exchange.tasks import ListedTask, TaskList, priority_from


class _Story(RowPart):
    id: str
    title: str
    description: str = ""
    criteria: list[Any] | str = Field([], validation_alias="acceptanceCriteria")
    priority: float | str = inf
    passes: bool = False
    blocked: bool = False
    after: list[str] | None = Field(None, validation_alias=AliasChoices("dependsOn", "dependencies", "deps"))

    @property
    def rank(self) -> float:
        """Its priority is its place in the order, though some files have words there."""
        if not isinstance(self.priority, str):
            return self.priority
        word = priority_from(self.priority)
        return float(self.priority) if self.priority.strip().isdecimal() else inf if word is None else word


def is_prd(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("userStories"), list)


def read(path: Path, document: dict[str, Any]) -> list[TaskList]:
    # Each feature has its own branch, and numbers its stories from the start.
    name = str(document.get("branchName") or document.get("project") or "prd").removeprefix("ralph/")
    found = TaskList("ralph", path, name)
    stories = [
        story
        for place, given in enumerate(document["userStories"], 1)
        if (story := found.parse(_Story, given, f"Story {place}"))
    ]
    stories.sort(key=lambda story: story.rank)
    tasks = [found.add(_task(story)) for story in stories]
    if any(story.after for story in stories):
        found.link(
            {task: list(map(str.strip, one.after or ())) for task, one in zip(tasks, stories, strict=True)}
        )
    else:
        for earlier, later in pairwise(tasks):
            later.after.append(earlier)
    found.add_epic(name, str(document.get("description") or ""))
    return [found]


def _task(story: _Story) -> ListedTask:
    criteria = story.criteria
    fields = {name: value for name, value in story.extra.items() if value and name != "status"} | {
        "description": story.description,
        "acceptance_criteria": criteria
        if isinstance(criteria, str)
        else "\n".join(f"- {one}" for one in criteria),
    }
    status = "closed" if story.passes else "blocked" if story.blocked else "open"
    return ListedTask(story.id.strip(), story.title, status, fields)
