"""A piece of a run's work. A task that delivers a change is also called a subtask, and has a cell."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

from swarm.model.attempt import Attempt, Report, Work
from swarm.model.job import Job, Role
from swarm.model.lifecycle import TaskStatus

# A draft is a change that is kept but not merged. A check and a question to a person need no agent.
Kind = Literal["change", "plan", "report", "verdict", "draft", "check", "question"]
ReviewKind = Literal["code", "security", "acceptance"]
OwnStep = Literal[  # any other step is one that a workflow file names
    "plan",
    "replan",
    "revise",
    "build",
    "gate fix",
    "test review",
    "code review",
    "security review",
    "review fix",
    "verification",
    "acceptance fix",
]
PLANNED = "plan"  # the cause of a subtask that came from a plan, and not from someone's cell


@dataclass(kw_only=True)
class Brief:
    """What a plan says about a subtask."""

    description: str = ""
    notes: str = ""  # for its worker, and never for the hive, which is shared
    files: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)  # it only adds to these, as others may at the same time
    complexity: int = 3
    priority: int = 2  # its cell's; 0 is the most urgent
    category: str | None = None
    skills: list[str] = field(default_factory=list)
    verify: str | None = None
    command: str | None = None  # does the work, in place of an agent
    changes_tests: bool = False
    private: bool = False
    test_first: bool = False  # its tests must be seen to fail without the rest of it
    expected_seconds: float | None = None  # how long an attempt is likely to take, going by earlier runs

    @property
    def scope(self) -> list[str]:
        """What it may change. An empty scope allows any file."""
        return [*self.files, *self.shared]


@dataclass
class Route:
    """Which model serves its next attempt."""

    tier: str | None = None
    agent: str | None = None  # one that a person named, in place of the tier's
    fallback: int = 0  # which of the tier's choices
    faults: int = 0  # of providers, since one last served it


@dataclass
class Question:
    """What it waits for a person to decide or, for changed tests, first a reviewer."""

    about: Literal[
        "worker", "provider", "host", "top tier", "change", "tests", "dispute", "message", "step", "approval"
    ]
    text: str


@dataclass
class Span:
    """The commits that a reviewer reads. More may merge meanwhile."""

    since: str
    at: str
    is_early: bool = False  # the gates are still judging that commit
    is_outdated: bool = False  # they rejected it
    tree: str = ""  # of that commit, if it is read early


@dataclass(kw_only=True)
class Task:
    id: str = ""  # a subtask has its cell's; any other gets one when it is added
    kind: Kind = "change"
    step: str = "build"
    title: str
    brief: Brief = field(default_factory=Brief)
    reads: Span | None = None
    checks: list[ReviewKind] = field(default_factory=list)  # what a reviewer reads them for
    criteria: list[str] = field(default_factory=list)
    cause: str | None = None  # the task that it follows from, as a fix follows from a review, or PLANNED
    needs: list[str] = field(default_factory=list)
    outside_needs: list[str] = field(default_factory=list)  # open cells that are not in this run
    batch: int = 0
    job: Job | None = None
    max_attempts: int | None = None  # by default, as many as others of its kind
    is_optional: bool = False  # out of attempts, it is skipped and the run goes on

    status: TaskStatus = "pending"
    route: Route = field(default_factory=Route)
    question: Question | None = None
    feedback: str = ""  # for its next attempt
    guidance: list[str] = field(default_factory=list)  # from a person
    also_held: list[str] = field(default_factory=list)  # reserved by its worker, or met in a conflict
    extra_attempts: int = 0
    by_hand: bool = False  # a person has done the next attempt's work, in its workspace
    attempts: list[Attempt] = field(default_factory=list, compare=False)  # stored by themselves

    @property
    def role(self) -> Role:
        if self.kind in ("change", "draft"):
            return "worker"
        if self.job:
            return self.job.role
        return "planner" if self.kind == "plan" else "reviewer"

    @property
    def needs_agent(self) -> bool:
        return not (self.brief.command or self.by_hand or self.kind in ("check", "question"))

    @property
    def is_private(self) -> bool:
        """It answers findings. What is said about it could give away a security hole, and is not shared."""
        return self.brief.private or self.step in ("review fix", "acceptance fix")

    @property
    def asks(self) -> str:
        """Its question, as it is put to a person."""
        if self.question is None:
            return ""
        is_held = self.status == "awaiting_approval" and self.question.about in ("change", "tests")
        return self.question.text + (f" See `swarm orchestrate diff {self.id}`." if is_held else "")

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def attempt_count(self) -> int:
        return sum(attempt.counts for attempt in self.attempts)

    @property
    def suspect(self) -> Attempt | None:
        """The attempt that was sent back early, while its failure is still to be confirmed."""
        return next((each for each in self.attempts if each.is_suspect and not each.ending), None)

    @property
    def work(self) -> Work:
        return self.last.work if self.attempts else Work()

    @property
    def report(self) -> Report:
        """An agent goes on from its earlier work, so its reports add up. A command starts afresh."""
        if self.role != "worker" or self.brief.command:
            return self.last.report if self.attempts else Report()
        return reduce(lambda earlier, attempt: attempt.report.after(earlier), self.attempts, Report())

    @property
    def was_declined(self) -> bool:
        return bool(self.attempts) and self.last.ending == "declined"

    @property
    def workspace(self) -> int | None:
        return self.last.workspace if self.attempts else None

    @property
    def held(self) -> list[str]:
        """The paths that are reserved for it while its worker works."""
        return [*self.brief.files, *self.also_held]
