"""A run's workflow, as it is stored: a list of steps. `swarm.workflows.steps` says what each one does."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args

from swarm.model.job import Tests

Template = str  # Jinja text
Expression = str  # a Jinja expression, without braces
Count = int | str  # a number, or "inputs.NAME" until the run's inputs are known


class AnyStep:
    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """A file's nested steps are read one by one, and not as part of the step that holds them."""
        return handler(Any if source is AnyStep else source)


@dataclass(frozen=True, kw_only=True)
class MakePlan(AnyStep):
    """A planner splits the task, unless the run came with a plan."""

    name: Literal["plan"] = "plan"
    instructions: str = ""
    prompt: Template = ""
    replans: int = 2  # how often a failed subtask takes the run back to the planner


@dataclass(frozen=True, kw_only=True)
class Approve(AnyStep):
    """Nothing runs until a person has approved the plan."""

    name: Literal["approve"] = "approve"


@dataclass(frozen=True, kw_only=True)
class Build(AnyStep):
    """Workers do the subtasks of the current batch."""

    name: Literal["build"] = "build"
    instructions: str = ""
    by_level: bool = False  # each level of the dependency graph is a batch
    open_list: bool = False  # cells that are added to the epic join the run
    shares_handoffs: bool = False  # a worker gets the handoffs of all earlier work
    second_attempts: bool = False  # a free worker starts beside a slow one, and the first to pass is taken
    test_first: bool = False  # a change's tests must be seen to fail without the rest of it
    split: bool = False  # with no planner, each line of the task is a subtask


@dataclass(frozen=True, kw_only=True)
class Prove(AnyStep):
    """The last commit must pass each gate that has to end green. A red one gets a fix."""

    name: Literal["prove"] = "prove"
    rounds: int = 3
    all_gates: bool = False  # every gate has to end green


@dataclass(frozen=True, kw_only=True)
class Review(AnyStep):
    """Reviewers read the batch. If there are workers, blocking findings get a fix."""

    name: Literal["review"] = "review"
    rounds: int = 2


@dataclass(frozen=True, kw_only=True)
class NextBatch(AnyStep):
    """If there is a later batch, the steps before this one start again with it."""

    name: Literal["next batch"] = "next batch"


@dataclass(frozen=True, kw_only=True)
class Verify(AnyStep):
    """A verifier checks the acceptance criteria. What is unmet gets a fix."""

    name: Literal["verify"] = "verify"
    rounds: int = 2
    always: bool = True  # with no criteria, it checks the task itself


@dataclass(frozen=True, kw_only=True)
class Land(AnyStep):
    """The completed result goes onto the person's branch."""

    name: Literal["land"] = "land"
    pr: bool = False  # it goes into a pull request instead


@dataclass(frozen=True, kw_only=True)
class Once(AnyStep):
    """A step that is taken once, and leaves a value under its `id`. Those above watch the whole run."""

    id: str = ""
    when: Expression = ""


@dataclass(frozen=True, kw_only=True)
class FanOut(Once):
    """A step that makes one task, or one for each item."""

    title: Template = ""
    each: Expression = ""
    count: Count | None = None
    limit: int = 16  # of the items of `each`


@dataclass(frozen=True, kw_only=True)
class ByAgents(FanOut):
    prompt: Template = ""
    tier: str | None = None
    agent: Expression = "index"  # which of the run's several agents, counted round


@dataclass(frozen=True, kw_only=True)
class Ask(ByAgents):
    """An agent reads and answers. Whatever it changes is thrown away."""

    name: Literal["ask"] = "ask"
    role: Literal["planner", "reviewer"] = "reviewer"
    answer: str | dict[str, Any] = "text"
    criteria: Expression = ""
    require: dict[Expression, str] = field(default_factory=dict)  # with what to say if it does not hold
    cites: bool = False
    at: Expression = ""  # a draft, which it is shown and reads in place of the head
    diff: bool = False  # it is shown all that the run has merged
    at_least: int | None = None  # how many must deliver; by default, all


@dataclass(frozen=True, kw_only=True)
class Vote(Once):
    """Agents rank the items, without knowing whose they are."""

    name: Literal["vote"] = "vote"
    among: Expression
    prompt: Template = ""
    voters: Count = 1
    tier: str | None = None
    at_least: int | None = None


@dataclass(frozen=True, kw_only=True)
class ByWorkers(ByAgents):
    start: Expression = ""  # a draft to go on from
    frozen: Expression = ""  # paths that it must leave as it finds them
    attempts: int | None = None


@dataclass(frozen=True, kw_only=True)
class Draft(ByWorkers):
    """A worker makes a change that is judged and kept, but not merged."""

    name: Literal["draft"] = "draft"
    tests: Tests | None = None  # only its tests are kept, and this is what they must do
    partial: bool = False  # a gate that has to end green may still be red
    at_least: int | None = None


@dataclass(frozen=True, kw_only=True)
class Change(ByWorkers):
    """A subtask. With a draft to start from and no prompt, that is merged as it is."""

    name: Literal["change"] = "change"
    files: list[str] = field(default_factory=list)
    test_first: bool = False
    private: bool = False  # its worker's words stay out of commits, cells and pull requests


@dataclass(frozen=True, kw_only=True)
class CrossTest(Once):
    """Each draft's new tests run on the others' code. One that another outdoes is dropped."""

    name: Literal["cross-test"] = "cross-test"
    among: Expression


@dataclass(frozen=True, kw_only=True)
class Command(FanOut):
    """A shell command runs as a gate would, on a clean checkout. Several run in turn."""

    name: Literal["command"] = "command"
    run: Template
    at: Expression = ""


@dataclass(frozen=True, kw_only=True)
class AskPerson(FanOut):
    """The run waits for a person's answer. Several questions are put in turn."""

    name: Literal["question"] = "question"
    prompt: Template


@dataclass(frozen=True, kw_only=True)
class Confirm(Once):
    """The run waits for a person's approval."""

    name: Literal["confirm"] = "confirm"
    prompt: Template


@dataclass(frozen=True, kw_only=True)
class RunPlans(Once):
    """Workers do the subtasks of plans that earlier steps asked for."""

    name: Literal["run plans"] = "run plans"
    plans: Expression


@dataclass(frozen=True, kw_only=True)
class Set(Once):
    name: Literal["set"] = "set"
    value: Expression


@dataclass(frozen=True, kw_only=True)
class Say(Once):
    name: Literal["say"] = "say"
    text: Template
    to: Literal["answer", "log", "warnings", "memory"] = "answer"


@dataclass(frozen=True, kw_only=True)
class Stop(Once):
    name: Literal["stop"] = "stop"
    reason: Template
    status: Literal["failed", "completed"] = "failed"


@dataclass(frozen=True, kw_only=True)
class Loop(Once):
    """Its steps repeat: for each item, or until a condition holds. Either way `rounds` bounds it."""

    name: Literal["loop"] = "loop"
    rounds: Count
    steps: list["StoredStep"]
    each: Expression = ""
    until: Expression = ""

    def may_take(self, *kinds: type) -> list[Any]:
        """All such steps inside it, at any depth."""
        return Workflow("", steps=self.steps).may_take(*kinds)


@dataclass(frozen=True, kw_only=True)
class Include(Once):
    """The steps of another workflow."""

    name: Literal["workflow"] = "workflow"
    use: str
    inputs: dict[str, Any] = field(default_factory=dict)
    context: Template = ""  # added to its prompts
    workflow: "Workflow"  # read from the file that `use` names


Step = (
    (MakePlan | Approve | Build | Prove | Review | NextBatch | Verify | Land)
    | (Ask | Vote | Draft | Change | CrossTest | Command | AskPerson | Confirm | RunPlans)
    | (Set | Say | Stop | Loop | Include)
)
SomeStep = TypeVar("SomeStep", bound=Step | Once)
KINDS = {kind.name: kind for kind in get_args(Step)}

# msgspec takes no union of dataclasses, so it is shown their base class, and asks us for each step.
if TYPE_CHECKING:
    StoredStep = Step
else:
    StoredStep = AnyStep


@dataclass(frozen=True, kw_only=True)
class Input:
    """An option of the workflow's command."""

    help: str = ""
    default: bool | int | float | str | list[str] | None = None  # None: it is text, and must be given
    command: bool = False  # it is shell code, and goes into a command as it is


@dataclass
class Workflow:
    name: str
    summary: str = ""
    steps: list[StoredStep] = field(default_factory=list)
    workers: int = 4
    attempts: int = 3
    inputs: dict[str, Input] = field(default_factory=dict)

    # Of one run.
    given: dict[str, Any] = field(default_factory=dict)  # the value of each input
    agents: list[str] = field(default_factory=list)  # if a person named several, to take turns
    is_fresh: bool = False  # no answer comes from the cache
    is_entered: bool = False  # it is part of another workflow, whose condition for it has held
    noted: list[str] = field(default_factory=list)  # the keys of the steps that have had their effect

    def find(self, kind: type[SomeStep]) -> SomeStep | None:
        return next((step for step in self.takes() if isinstance(step, kind)), None)

    def takes(self) -> Iterator[Step]:
        """Its steps at any depth, but not those of a workflow that it has yet to decide to enter."""
        return _within(self.steps, False)

    def may_take(self, *kinds: type) -> list[Any]:
        """All such steps, whatever their conditions."""
        return [step for step in _within(self.steps, True) if isinstance(step, kinds)]

    @property
    def build(self) -> Build:
        return self.find(Build) or Build()

    @property
    def needs_all_gates_green(self) -> bool:
        return (self.find(Prove) or Prove()).all_gates

    @property
    def opens_pull_request(self) -> bool:
        return (self.find(Land) or Land()).pr

    @property
    def starts_unplanned(self) -> bool:
        """Its workers start from the task as it is given, with nothing before them."""
        return bool(self.find(Build)) and not (self.find(MakePlan) or self.find(Once))

    @property
    def has_workers(self) -> bool:
        return bool(self.may_take(Build, ByWorkers, RunPlans))


def _within(steps: list[Step], unentered: bool) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Loop):
            yield from _within(step.steps, unentered)
        elif isinstance(step, Include) and (unentered or not step.when or step.workflow.is_entered):
            yield from _within(step.workflow.steps, unentered)
