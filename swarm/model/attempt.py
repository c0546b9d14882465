"""One try at a task, by an agent, a command or a person."""

from dataclasses import dataclass, field
from typing import Any, get_args

from swarm.model.lifecycle import Ending, Failure, Void


@dataclass
class Finding:
    problem: str
    file: str = ""


@dataclass
class Report:
    """What its worker said."""

    summary: str = ""
    verification: str = ""  # what it says that it checked
    handoff: dict[str, list[str]] = field(default_factory=dict)
    question: str = ""  # it cannot go on without a person's answer to this
    findings: list[Finding] = field(default_factory=list)
    agrees: bool = False  # with what a verdict was asked about
    plan: dict[str, Any] | None = None


@dataclass
class Work:
    """What its worker changed."""

    commit: str | None = None  # all of it, on the commit that it started from
    saved: str | None = None  # the ref that keeps that
    message: str = ""
    changed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # the paths in which it has met one
    warnings: list[str] = field(default_factory=list)  # for a person, once it merges; each follows "It"


@dataclass(kw_only=True)
class Attempt:
    number: int  # in the whole run
    task: str
    worker: str
    agent: str | None = None  # None for a command or a person
    tier: str | None = None
    workspace: int | None = None  # None once another task may have it
    conversation: str | None = None
    guidance_given: int = 0  # how much of the person's guidance its worker has seen

    started: float
    ended: float | None = None  # when its worker stopped
    action: str = ""
    cost_usd: float | None = None
    tokens: int | None = None

    report: Report = field(default_factory=Report)
    work: Work = field(default_factory=Work)
    tests_allowed_by: str = ""  # who agreed that it may change what existing tests expect
    merged_as: str | None = None
    ending: Ending | None = None

    @property
    def counts(self) -> bool:
        return self.ending not in get_args(Void)

    @property
    def has_failed(self) -> bool:
        return self.ending in get_args(Failure)
