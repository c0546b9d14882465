"""A run's workflow, as it is stored: a list of steps. `swarm.workflows.steps` says what each one does."""

from dataclasses import dataclass, field
from typing import Literal, TypeVar


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A planner splits the task, unless the run came with a plan."""

    name: Literal["plan"] = "plan"
    instructions: str = ""
    replans: int = 2  # how often a failed subtask takes the run back to the planner


@dataclass(frozen=True, kw_only=True)
class Approve:
    """Nothing runs until a person has approved the plan."""

    name: Literal["approve"] = "approve"


@dataclass(frozen=True, kw_only=True)
class Build:
    """Workers do the subtasks of the current batch."""

    name: Literal["build"] = "build"
    instructions: str = ""
    by_level: bool = False  # each level of the dependency graph is a batch
    open_list: bool = False  # cells that are added to the epic join the run
    shares_handoffs: bool = False  # a worker gets the handoffs of all earlier work
    second_attempts: bool = False  # a free worker starts beside a slow one, and the first to pass is taken
    test_first: bool = False  # a change's tests must be seen to fail without the rest of it


@dataclass(frozen=True, kw_only=True)
class Prove:
    """The last commit must pass each gate that has to end green. A red one gets a fix."""

    name: Literal["prove"] = "prove"
    rounds: int = 3
    all_gates: bool = False  # every gate has to end green


@dataclass(frozen=True, kw_only=True)
class Review:
    """Reviewers read the batch. If there are workers, blocking findings get a fix."""

    name: Literal["review"] = "review"
    rounds: int = 2


@dataclass(frozen=True, kw_only=True)
class NextBatch:
    """If there is a later batch, the steps before this one start again with it."""

    name: Literal["next batch"] = "next batch"


@dataclass(frozen=True, kw_only=True)
class Verify:
    """A verifier checks the acceptance criteria. What is unmet gets a fix."""

    name: Literal["verify"] = "verify"
    rounds: int = 2
    always: bool = True  # with no criteria, it checks the task itself


@dataclass(frozen=True, kw_only=True)
class Land:
    """The completed result goes onto the person's branch."""

    name: Literal["land"] = "land"
    pr: bool = False  # it goes into a pull request instead


Step = Plan | Approve | Build | Prove | Review | NextBatch | Verify | Land
SomeStep = TypeVar("SomeStep", bound=Step)


@dataclass
class Workflow:
    name: str
    summary: str = ""
    steps: list[Step] = field(default_factory=list)
    workers: int = 4
    attempts: int = 3

    def find(self, kind: type[SomeStep]) -> SomeStep | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    @property
    def build(self) -> Build:
        return self.find(Build) or Build()
