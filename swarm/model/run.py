"""What a run knows, apart from its tasks. It is all stored, so a runner can be killed and replaced."""

import os
from dataclasses import dataclass, field

from swarm.model.accounts import Accounts
from swarm.model.backlog import Backlog
from swarm.model.gates import Evidence, Gate
from swarm.model.learned import Estimate, Learned
from swarm.model.lifecycle import RunStatus
from swarm.model.pull_request import PullRequest
from swarm.model.workflow import Workflow

# The start of a run's id says what kind it is. Only a person's own runs are listed.
PERSONS_RUN = "r-"
BACKLOG = "b-"
SIDE_RUN = "q-"  # it serves another command, such as `project review`
LONE_CELL = "s-"  # a subagent works on a cell that is in no other run


def new_run_id(kind: str) -> str:
    return kind + os.urandom(3).hex()


@dataclass
class RunWarning:
    text: str
    gate: str = ""  # the command whose trouble it tells of


@dataclass(kw_only=True)
class Run:
    id: str
    created: float
    workflow: Workflow
    parent: str | None = None  # the run whose budget it shares
    backlog: Backlog | None = None  # if it has no tasks, and only supervises other runs

    goal: str
    description: str = ""
    acceptance: list[str] = field(default_factory=list)
    revisions: list[str] = field(default_factory=list)  # what the person has asked for since
    answer: str = ""  # the planner's, if it found nothing to change
    strategy: str | None = None
    patterns: list[str] = field(default_factory=list)
    epic_id: str | None = None
    was_given_epic: bool = False  # then its subtasks are people's own cells, and no plan made them
    cell: str | None = None  # that it was started for: its epic and, with no plan, its one subtask
    claimant: str | None = None  # the name under which it holds that cell

    root: str
    base: str
    base_branch: str | None = None
    head: str  # the last commit that passed the gates, wherever the branch may have been moved
    batch: int = 0
    batch_base: str | None = None  # the head when this batch began
    gates: list[Gate] = field(default_factory=list)
    detects_gates: bool = False
    proved: str | None = None  # the head for which the list of gates was last completed
    evidence: Evidence = field(default_factory=Evidence)
    learned: list[Learned] = field(default_factory=list)
    estimate: Estimate | None = None

    hosted: bool = False  # the host agent's own subagents are the workers, and there is no runner
    cluster: str | None = None  # the Dask scheduler on whose hosts attempts and gates run
    agent: str | None = None
    seconds: float = 1800
    budget_usd: float = 0
    budget_tokens: int = 0
    top_tier: bool = False  # a person agreed to it
    accounts: Accounts = field(default_factory=Accounts)
    waiting_until: float | None = None  # when a usage limit first lets a task start that is ready now
    announced_wait: float | None = None

    status: RunStatus = "running"
    stopping: RunStatus | None = None  # the status to take once its workers have stopped
    reason: str = ""
    warnings: list[RunWarning] = field(default_factory=list)
    unapproved: str = ""  # why the plan waits for a person
    rounds_from: int = 0  # tasks before this position were made before a failure, and use up no round
    launched: float = 0  # when it was handed to a runner that has not started yet
    last_seen: float = 0  # when its runner was last known to be alive
    ended: float | None = None
    landed: str | None = None  # the branch that has its result
    pull_request: PullRequest | None = None
    is_outdated: bool = False  # its result conflicts with the branch as that is now, or fails there
    given_up: str = ""  # how its result was given up, if it was

    @property
    def branch(self) -> str:
        return f"swarm/{self.id}"

    @property
    def gate_commands(self) -> list[str]:
        """Of the gates that can run."""
        return [gate.command for gate in self.gates if not gate.not_run]

    @property
    def is_listed(self) -> bool:
        """A run that only serves another command, such as `project review`, is not shown."""
        return self.id.startswith(PERSONS_RUN)

    @property
    def is_of_backlog(self) -> bool:
        return (self.parent or "").startswith(BACKLOG)

    @property
    def is_open_backlog(self) -> bool:
        """It is a backlog that runs, or that a restart would take up with what is left of its budget."""
        return self.backlog is not None and self.status in ("running", "interrupted")

    @property
    def open_pull_request(self) -> PullRequest | None:
        """Its pull request, if that was open when GitHub was last asked."""
        return self.pull_request if self.pull_request and self.pull_request.state == "open" else None

    @property
    def is_handed_over(self) -> bool:
        """Whether all of its result has landed, or is in an open pull request."""
        pull = self.open_pull_request
        return bool(self.landed or (pull and pull.pushed == self.head))

    @property
    def awaits_plan_approval(self) -> bool:
        return bool(self.unapproved and self.epic_id)

    def set_budget(self, usd: float | None = None, tokens: int | None = None) -> None:
        """A backlog's limits leave out what the runs that it took over had spent before."""
        if usd is not None:
            self.budget_usd = usd + (self.backlog.carried_usd if self.backlog else 0)
        if tokens is not None:
            self.budget_tokens = tokens + (self.backlog.carried_tokens if self.backlog else 0)

    def forget_gates(self) -> None:
        """Have them all tried again, since the head has changed behind their back."""
        for gate in self.gates:
            gate.forget()
