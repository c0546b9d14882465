"""What a step can decide."""

from dataclasses import dataclass
from typing import Any

from swarm.model.lifecycle import RunStatus
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.model.workflow import Workflow


@dataclass(frozen=True)
class End:
    status: RunStatus
    reason: str = ""


@dataclass(frozen=True)
class OpenBatch:
    batch: int


@dataclass(frozen=True)
class CompleteGates:
    """Add the gates that only the last commit must pass."""


@dataclass(frozen=True)
class Note:
    """Put a text in the run's answer, its log or its warnings, or in the project's memory."""

    key: str
    text: str
    to: str


@dataclass(frozen=True)
class AdoptPlan:
    key: str
    plan: dict[str, Any]


@dataclass(frozen=True)
class Enter:
    """The condition for an included workflow holds, so its settings now apply."""

    workflow: Workflow


Effect = Note | AdoptPlan | Enter
Decision = list[Task] | OpenBatch | CompleteGates | End | Effect  # a new task that has a question waits


def has_agents(state: RunState) -> bool:
    """A plan of command workers alone calls no model."""
    subtasks = state.subtasks.values()
    return not subtasks or any(not task.brief.command and task.status != "skipped" for task in subtasks)


def made_lately(state: RunState, step: str) -> list[Task]:
    """The tasks that use up a step's rounds. Resuming a failed run gives it as many again."""
    return [task for task in list(state.tasks.values())[state.run.rounds_from :] if task.step == step]
