"""What happens in a run. Whatever follows a run reads these, and `text` is only for people."""

from dataclasses import dataclass
from typing import Literal

from swarm.model.lifecycle import ASKING, Ending, RunStatus, TaskStatus


@dataclass(frozen=True, kw_only=True)
class RunMoved:
    kind: Literal["run moved"] = "run moved"
    run: str
    status: RunStatus

    @property
    def text(self) -> str:
        return "" if self.status == "running" else f"Run {self.run}: {self.status.replace('_', ' ')}."


@dataclass(frozen=True, kw_only=True)
class TaskAdded:
    kind: Literal["task added"] = "task added"
    task: str
    title: str
    is_news: bool  # a plan's own subtasks are announced together

    @property
    def text(self) -> str:
        return f"Added {self.task}: {self.title}" if self.is_news else ""


@dataclass(frozen=True, kw_only=True)
class TaskMoved:
    kind: Literal["task moved"] = "task moved"
    task: str
    title: str
    before: TaskStatus
    status: TaskStatus
    question: str = ""

    @property
    def text(self) -> str:
        asks = self.status in ASKING
        opening = self.question.partition("\n")[0]  # the summary has all of it
        return f"{self.task} ({self.title}) needs a person: {opening}" if asks else ""


@dataclass(frozen=True, kw_only=True)
class AttemptStarted:
    kind: Literal["attempt started"] = "attempt started"
    attempt: int
    task: str
    title: str
    count: int
    doer: str  # a worker's short name, or a planner's or reviewer's model

    @property
    def text(self) -> str:
        again = f", attempt {self.count}" if self.count > 1 else ""
        return f"Started {self.title} ({self.doer}{again})"


@dataclass(frozen=True, kw_only=True)
class AttemptEnded:
    kind: Literal["attempt ended"] = "attempt ended"
    attempt: int
    task: str
    title: str
    count: int
    ending: Ending
    has_failed: bool
    detail: str = ""

    @property
    def text(self) -> str:
        if self.ending == "merged":
            return f"Merged {self.title} ({self.detail[:10]})"
        if self.has_failed:
            return f"Attempt {self.count} at {self.title} failed: {self.detail.rstrip(':')}"
        return self.detail and f"{self.title}: {self.detail}"


@dataclass(frozen=True, kw_only=True)
class Steered:
    kind: Literal["steered"] = "steered"
    person: str
    action: Literal["answered", "retried", "approved", "did by hand", "revised"]
    title: str
    task: str | None = None  # None for the plan
    words: str = ""

    @property
    def text(self) -> str:
        return f"{self.person} {self.action} {self.title}{self.words and f': {self.words[:200]}'}"


@dataclass(frozen=True, kw_only=True)
class Landed:
    kind: Literal["landed"] = "landed"
    where: str  # a branch
    commit: str = ""

    @property
    def text(self) -> str:
        return f"Landed: {self.where}"


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """Nothing can go on before a usage limit resets."""

    kind: Literal["waiting"] = "waiting"
    until: float
    local_time: str

    @property
    def text(self) -> str:
        return f"Waiting for a usage limit, until {self.local_time}."


@dataclass(frozen=True, kw_only=True)
class NeedsPerson:
    """For a need that no status of the run or of a task shows, such as a runner that has failed."""

    kind: Literal["needs person"] = "needs person"
    status: str
    words: str
    task: str | None = None

    @property
    def text(self) -> str:
        return self.words


@dataclass(frozen=True, kw_only=True)
class PullRequestOpened:
    kind: Literal["pull request opened"] = "pull request opened"
    url: str
    is_update: bool = False
    is_news: bool = True  # False if it had everything already

    @property
    def text(self) -> str:
        return f"{'Updated' if self.is_update else 'Opened'} {self.url}" if self.is_news else ""


@dataclass(frozen=True, kw_only=True)
class ChecksFailed:
    """The checks of its pull request."""

    kind: Literal["checks failed"] = "checks failed"
    names: list[str]

    @property
    def text(self) -> str:
        return f"Its pull request fails: {', '.join(self.names)}"


@dataclass(frozen=True, kw_only=True)
class ChecksPassed:
    """The checks of its pull request, which had failed."""

    kind: Literal["checks passed"] = "checks passed"

    @property
    def text(self) -> str:
        return "Its pull request passes its checks again."


@dataclass(frozen=True, kw_only=True)
class Rejected:
    """Its result was given up before it landed."""

    kind: Literal["rejected"] = "rejected"
    reason: str

    @property
    def text(self) -> str:
        return self.reason


@dataclass(frozen=True, kw_only=True)
class Notice:
    """News that only a person needs. A warning also stays in the summary."""

    kind: Literal["notice", "warning"] = "notice"
    words: str

    @property
    def text(self) -> str:
        return f"Warning: {self.words}" if self.kind == "warning" else self.words


FateEvent = Landed | PullRequestOpened | ChecksFailed | ChecksPassed | Rejected
Event = (
    RunMoved
    | TaskAdded
    | TaskMoved
    | AttemptStarted
    | AttemptEnded
    | Steered
    | FateEvent
    | Waiting
    | NeedsPerson
    | Notice
)
