"""What an executor is given, and what it gives back."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from swarm.agents import AgentSpec, Limits, OnAction, Reply
from swarm.judge.running import GateRequest, GateRun
from swarm.model.attempt import Report, Work
from swarm.model.job import Role


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """All that it takes to make one attempt, on any machine."""

    attempt: int  # its number in the run
    count: int = 1  # which of its task's attempts it is
    task: str
    step: str = "build"
    role: Role = "worker"
    title: str
    description: str = ""
    files: list[str] = field(default_factory=list)
    worker: str
    doer: AgentSpec | str | None  # an agent, a shell command, or nobody if a person did the work
    workspace: int
    rank: int = 0  # on a busy machine, the lowest is checked out and saved first
    base: str
    starts_early: bool = False  # the base holds changes that have not passed the gates yet
    earlier: str | None = None  # work to carry over onto the base
    conflicts: list[str] = field(default_factory=list)  # paths in which that work has met a conflict
    reported: Report = field(default_factory=Report)  # about that work
    prompt: str = ""
    follow_up: str = ""  # takes the prompt's place if its conversation goes on
    schema: dict[str, Any] | None = None  # of a planner's or reviewer's answer
    conversation: str | None = None
    feedback: str = ""
    limits: Limits
    env: dict[str, str] = field(default_factory=dict)
    may_be_reviewed: bool = True
    is_private: bool = False

    @property
    def goes_on(self) -> bool:
        """Whether the agent is sent only the follow-up."""
        return bool(self.conversation and self.follow_up)


@dataclass(kw_only=True)
class AttemptResult:
    reply: Reply
    report: Report = field(default_factory=Report)
    work: Work = field(default_factory=Work)
    problem: str = ""  # why it cannot be used, whatever the gates would say
    refused_message: str = ""  # what a hook said that took none of its commit messages
    lost: str = ""  # the host that was given up while it ran, so that nothing else here is known
    outside: list[str] | None = None  # the changed files that are not its own, if only its executor can tell
    resurrected: list[str] = field(default_factory=list)  # kept, though merged work deleted or moved them
    forbidden: list[str] = field(default_factory=list)  # by its workflow; each is worded to follow "It"
    credentials: list[str] = field(default_factory=list)  # what it adds that looks like one
    warnings: list[str] = field(default_factory=list)


class Executor(Protocol):
    """Its calls block, in a thread of the runner's, and return soon after `stop` is set."""

    def has(self, agent: AgentSpec) -> bool: ...

    def machines(self) -> int:
        """How many can run gates."""

    def make_ahead(self, workspaces: Iterable[int], commit: str, stop: threading.Event) -> None:
        """Check out and install in those that the run has not used yet, so that attempts start sooner."""

    def attempt(
        self, assignment: Assignment, stop: threading.Event, on_action: OnAction
    ) -> AttemptResult: ...

    def check(self, stop: threading.Event, request: GateRequest) -> list[GateRun]: ...
