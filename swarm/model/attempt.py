"""One try at a task, by an agent, a command or a person."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from swarm.model.lifecycle import Ending, Failure, Void

HANDOFF = ("decided", "rejected", "risks", "remaining")
Said = Literal["done", "partial", "no_change", "replan", "failed", "blocked"]


@dataclass
class Finding:
    problem: str
    file: str = ""
    line: int | None = None
    evidence: str = ""
    severity: Literal["blocking", "minor"] = "blocking"

    def describe(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return f"{place and f'{place}: '}{self.problem} {self.evidence}".strip()


@dataclass
class Verdict:
    index: int = 0  # of a criterion
    verdict: Literal["met", "unmet", "unchecked"] = "unchecked"
    evidence: str = ""


@dataclass
class Report:
    """What its worker said."""

    summary: str = ""
    verification: str = ""  # what it says that it checked
    handoff: dict[str, list[str]] = field(default_factory=dict)
    question: str = ""  # it cannot go on without a person's answer to this
    status: Said = "done"
    reason: str = ""  # for failing, or for wanting a new plan
    subject: str = ""  # for the commit
    findings: list[Finding] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    plan: dict[str, Any] | None = None
    answer: str = ""  # a planner's, in place of a plan
    data: dict[str, Any] = field(default_factory=dict)  # for later steps of a workflow file
    is_reused: bool = False  # it came from the cache

    @property
    def remaining(self) -> list[str]:
        return self.handoff.get("remaining", [])

    @property
    def reply(self) -> str:
        """What its worker answered to a review."""
        return " ".join([self.summary, *self.handoff.get("rejected", ())]).strip()

    def after(self, earlier: "Report") -> "Report":
        """Both as one, since a later attempt tells only of what it did itself."""
        if earlier.status not in ("done", "partial"):
            earlier = Report(handoff=earlier.handoff)
        notes = {key: [*earlier.handoff.get(key, ()), *self.handoff.get(key, ())] for key in HANDOFF}
        notes["remaining"] = self.remaining
        paragraphs = [*earlier.summary.split("\n\n"), *self.summary.split("\n\n")]
        return replace(
            self,
            summary="\n\n".join(dict.fromkeys(filter(None, paragraphs))),
            subject=self.subject or earlier.subject if earlier.remaining else earlier.subject or self.subject,
            handoff={key: list(dict.fromkeys(lines)) for key, lines in notes.items() if lines},
        )


@dataclass
class Work:
    """What its worker changed."""

    commit: str | None = None  # all of it, on the commit that it started from
    saved: str | None = None  # the ref that keeps that
    message: str = ""
    changed: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)  # the first few of those that were not its own
    conflicts: list[str] = field(default_factory=list)  # the paths in which it has met one
    resolved: list[str] = field(default_factory=list)  # the paths that merged, but not by git alone
    warnings: list[str] = field(default_factory=list)  # for a person, once it merges; each follows "It"
    lines: int = 0  # added and removed
    is_sensitive: bool = False  # it calls for a security review


@dataclass(frozen=True)
class Position:
    """A change's place in the merge queue."""

    on: str  # the head, or the commit of the change under it
    commit: str  # which becomes the head if the gates pass
    needs_gate: tuple[str, ...] = ()  # files of code that had to be merged within a line
    tree: str = ""  # of that commit


@dataclass(kw_only=True)
class Attempt:
    number: int  # in the whole run
    task: str
    worker: str
    is_second: bool = False  # it was started beside a slow one, or on a failure that proved not to be one
    is_suspect: bool = False  # it was sent back before its failure was confirmed, and may yet be cleared
    is_spare: bool = False  # it runs beside its task's own attempt, in case that one is slower or fails
    turn: int = 0  # its place among its task's own attempts
    agent: str | None = None  # None for a command or a person
    tier: str | None = None
    workspace: int | None = None  # None once another task may have it
    conversation: str | None = None
    guidance_given: int = 0  # how much of the person's guidance its worker has seen
    built_on: list[int] = field(default_factory=list)  # the attempts whose unmerged work it needs, or met
    beneath: list[int] = field(default_factory=list)  # those lower in the stack, needed or not

    started: float
    ended: float | None = None  # when its worker stopped
    action: str = ""
    cost_usd: float | None = None
    tokens: int | None = None

    report: Report = field(default_factory=Report)
    work: Work = field(default_factory=Work)
    tests_allowed_by: str = ""  # who agreed that it may change what existing tests expect
    position: Position | None = None
    merged_as: str | None = None
    ending: Ending | None = None
    feedback: str = ""  # why it failed: a line of ours, and then any output
    failed_gate: str = ""  # the command that it broke
    failed_tests: list[str] = field(default_factory=list)  # the first few, if that reports each one

    @property
    def started_on(self) -> set[int]:
        return {*self.built_on, *self.beneath}

    @property
    def counts(self) -> bool:
        return self.ending not in get_args(Void)

    @property
    def has_failed(self) -> bool:
        return self.ending in get_args(Failure)
