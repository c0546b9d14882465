"""What a step can decide."""

from dataclasses import dataclass

from swarm.model.lifecycle import RunStatus
from swarm.model.state import RunState
from swarm.model.task import StepName, Task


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


Decision = list[Task] | OpenBatch | CompleteGates | End  # a new task that has a question starts blocked


def has_agents(state: RunState) -> bool:
    """A plan of command workers alone calls no model."""
    subtasks = state.subtasks.values()
    return not subtasks or any(not task.brief.command and task.status != "skipped" for task in subtasks)


def made_lately(state: RunState, step: StepName) -> list[Task]:
    """The tasks that use up a step's rounds. Resuming a failed run gives it as many again."""
    return [task for task in list(state.tasks.values())[state.run.rounds_from :] if task.step == step]
