"""Where a walk through a workflow has got to, and how a step finds the tasks that it made."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from swarm.model.job import Job
from swarm.model.lifecycle import DELIVERED, SETTLED
from swarm.model.state import RunState
from swarm.model.task import Brief, Kind, Task
from swarm.model.workflow import FanOut, Once
from swarm.workflows import expressions
from swarm.workflows.decisions import Decision, End, Note
from swarm.workflows.expressions import Fault


class Decided(Exception):
    """The walk has reached a step that has no value yet."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision


@dataclass(frozen=True)
class Scope:
    state: RunState
    values: dict[str, Any]
    prefix: str = ""  # the loops and workflows around it
    context: str = ""  # from the workflow that includes this one
    taken: Iterator[int] = field(default_factory=itertools.count)  # numbers the steps of one walk

    def key_of(self, step: Once) -> str:
        return self.prefix + step.id

    def render(self, template: str) -> str:
        return expressions.render(template, self.values) if template else ""

    def prompt(self, template: str) -> str:
        return "\n\n".join(filter(None, [self.context, self.render(template)]))

    def evaluate(self, expression: str) -> Any:
        return expressions.evaluate(expression, self.values) if expression else None

    def listed(self, expression: str) -> list[Any]:
        if not isinstance(found := self.evaluate(expression) or [], list):
            raise Fault(f"`{expression}` is not a list.")
        return found

    def draft(self, value: Any) -> Task | None:
        """The draft that a value stands for, or None for no value."""
        task = self.state.tasks.get(str(value.get("id"))) if isinstance(value, dict) else None
        if value is not None and not (task and task.kind == "draft"):
            raise Fault(f"{str(value)[:80]!r} is not a draft.")
        return task

    def note(self, key: str, note: Callable[[], Decision]) -> None:
        """Have something done once. Whoever does it adds the key to those that are noted."""
        if key not in self.state.run.workflow.noted:
            raise Decided(note())

    def items(self, step: Once, each: str, limit: int) -> list[Any]:
        items, key = self.listed(each), f"{self.key_of(step)}:limit"
        if len(items) > limit:
            said = f"The step {step.id} takes only the first {limit} of its {len(items)} items."
            self.note(key, lambda: Note(key, said, "warnings"))
        return items[:limit]

    def _fanned_out(self, step: FanOut) -> list["Scope"]:
        """One for each task of the step, with its `item` and `index`."""
        if not step.each and step.count is None:
            return [replace(self, values={"item": None} | self.values | {"index": 0})]
        items = self.items(step, step.each, step.limit) if step.each else range(int(step.count or 0))
        return [
            replace(self, values=self.values | {"item": item, "index": at}) for at, item in enumerate(items)
        ]

    def fan_out(
        self,
        step: FanOut,
        make: Callable[["Scope"], Task],
        value_of: Callable[[Task], dict[str, Any]],
        *,
        at_least: int | None = None,
        in_turn: bool = False,
    ) -> Any:
        """Make a task for each of the step's items. The step's value comes from those that delivered."""
        scopes = self._fanned_out(step)
        tasks = self.delivered(
            step, len(scopes), lambda index: make(scopes[index]), at_least=at_least, in_turn=in_turn
        )
        values = [{"item": scopes[index].values["item"]} | value_of(task) for index, task in tasks.items()]
        return one_or_all(step, values)

    def new_task(self, step: Once, kind: Kind, title: str = "", notes: str = "", **job: Any) -> Task:
        return Task(
            kind=kind,
            step=step.id,
            title=" ".join(title.split())[:200],
            brief=Brief(notes=notes),
            batch=self.state.run.batch,
            job=Job(key=self.key_of(step), **job),
        )

    def delivered(
        self,
        step: Once,
        count: int,
        make: Callable[[int], Task],
        *,
        at_least: int | None = None,
        in_turn: bool = False,
    ) -> dict[int, Task]:
        """The step's tasks that delivered, by index. Those that it has not made yet are decided on."""
        state, key = self.state, self.key_of(step)
        made = {task.job.index: task for task in state.tasks.values() if task.job and task.job.key == key}

        def decide_on(indexes: list[int]) -> Decided:
            tasks = list(map(make, indexes[:1] if in_turn else indexes))
            for index, task in zip(indexes, tasks, strict=False):
                assert task.job
                task.job.index, task.is_optional = index, at_least is not None
            return Decided(tasks)

        if missing := [index for index in range(count) if index not in made]:
            raise decide_on(missing)
        if any(task.status not in SETTLED for task in made.values()):  # only a look at the values gets here
            raise Decided(End("blocked", f"The step {step.id} has not finished."))
        good = {index: task for index, task in sorted(made.items()) if task.status in DELIVERED}
        if len(good) < min(at_least or 0, count):
            lost = [index for index in made if index not in good]
            before_resuming = list(state.tasks)[: state.run.rounds_from]
            if all(made[index].id in before_resuming for index in lost):
                raise decide_on(lost)
            reasons = "".join(f"\n{made[index].id}: {made[index].feedback[:600]}" for index in lost)
            raise Decided(
                End("failed", f"Only {len(good)} of {count} came through the step {step.id}.{reasons}")
            )
        return good


def one_or_all(step: FanOut, values: list[Any]) -> Any:
    """A step that fans out leaves a list."""
    return values if step.each or step.count is not None else next(iter(values), None)
