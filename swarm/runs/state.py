"""Everything that a run knows. It is all stored, so a runner can be killed at any moment and replaced."""

from dataclasses import dataclass, field
from typing import Any, Literal

from swarm.judge.evidence import Evidence
from swarm.judge.gates import Gate
from swarm.routing.limits import Accounts

RunStatus = Literal[
    "running",
    "completed",
    "failed",
    "blocked",
    "awaiting_approval",
    "over_budget",
    "cancelled",
    "interrupted",
]
SubtaskStatus = Literal[
    "pending", "running", "merging", "merged", "failed", "blocked", "awaiting_approval", "skipped"
]
InquiryKind = Literal["plan", "code review", "security review", "verification", "test review"]

SETTLED = ("merged", "skipped")  # what depends on it may start
ACTIVE = ("running", "merging")  # its files are taken


@dataclass
class Pattern:
    """A policy over the one engine."""

    name: str
    summary: str = ""
    workers: int = 4
    attempts: int = 3
    plans: bool = True  # False: the task is one subtask, with no planner
    approval: bool = False  # a person approves the plan first
    batches: bool = False  # each level of the dependency graph finishes before the next starts
    open_list: bool = False  # cells added to the epic join the run
    shares_handoffs: bool = False  # a packet has the handoffs of all earlier work
    review_rounds: int = 0  # for each batch
    verify_rounds: int = 0
    gate_rounds: int = 3  # of fixing a gate that must end green
    all_gates: bool = False  # every gate must end green
    test_first: bool = False  # a change's tests must be seen to fail without the rest of it
    land: bool = False
    planner: str = ""  # more instructions for that role
    worker: str = ""


@dataclass
class Job:
    """What a subtask and an inquiry have in common: turns by an agent, which can go wrong."""

    attempts: int = 0
    faults: int = 0  # of the provider, since the last turn that it served
    fallback: int = 0  # which of its tier's choices serves it
    tier: str | None = None
    worktree: int | None = None
    feedback: str = ""  # why its last attempt was sent back
    conversation: str | None = None
    conversation_with: str | None = None


@dataclass(kw_only=True)
class Subtask(Job):
    id: str  # of its cell
    title: str
    description: str = ""
    files: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    outside_needs: list[str] = field(default_factory=list)  # open cells that are not in this run
    complexity: int = 3
    category: str | None = None
    skills: list[str] = field(default_factory=list)
    batch: int = 0
    verify: str | None = None
    run: str | None = None
    changes_tests: bool = False
    origin: Literal["plan", "review", "fix"] = "plan"

    status: SubtaskStatus = "pending"
    extra_attempts: int = 0
    worker: str | None = None
    also_held: list[str] = field(default_factory=list)  # reserved by its worker, or met in a conflict
    by_hand: bool = False  # a person did the next attempt's work, in its worktree
    nudged: bool = False
    asks_for_top: bool = False  # what awaits approval is the top tier, not its change
    requeued: int = 0  # because a gate failed through no fault of its own
    guidance: list[str] = field(default_factory=list)  # from a person
    guidance_given: int = 0
    question: str = ""  # what it waits for a person to decide

    commit: str | None = None  # its latest work
    saved: str | None = None  # the ref that keeps that
    message: str = ""
    changed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    warned: list[str] = field(default_factory=list)  # what a person is told of it once it merges
    changed_tests: str = ""  # the expectations that its change alters, while that is undecided
    was_told_of_tests: bool = False
    tests_allowed_by: str = ""
    summary: str = ""
    verification: str = ""  # what its worker says it checked
    handoff: dict[str, list[str]] = field(default_factory=dict)
    merged_as: str | None = None


@dataclass(kw_only=True)
class Inquiry(Job):
    """A question to a read-only agent."""

    kind: InquiryKind
    head: str | None = None  # what it was asked about; more may merge while it reads
    running: bool = False
    subtask: str | None = None  # whose changed tests it is about
    about: str = ""
    findings: list[dict[str, str]] | None = None  # its answer

    @property
    def role(self) -> Literal["planner", "reviewer"]:
        return "planner" if self.kind == "plan" else "reviewer"


@dataclass
class Turn:
    """One run of a worker, planner or reviewer."""

    number: int
    subject: str  # a cell's id, or an inquiry's kind
    worker: str
    agent: str | None  # None for a command
    tier: str | None
    started: float
    ended: float | None = None
    ending: str | None = None  # for a subtask's attempt, None until the merge queue has decided
    action: str = ""
    cost_usd: float | None = None
    tokens: int | None = None


@dataclass(kw_only=True)
class Run:
    id: str
    created: float
    pattern: Pattern
    goal: str
    description: str = ""
    acceptance: list[str] = field(default_factory=list)
    strategy: str | None = None
    patterns: list[str] = field(default_factory=list)
    epic_id: str | None = None  # None while the planner works
    hosted: bool = False  # the host agent's own subagents are the workers

    root: str
    base: str
    base_branch: str | None
    head: str  # the last commit that passed the gates, wherever a worker may have moved the branch
    gates: list[Gate] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    detects_gates: bool = False
    proved: str | None = None  # the head for which the gates were last completed

    cluster: str | None = None  # the Dask scheduler on whose hosts attempts and gates run
    agent: str | None = None
    seconds: float
    budget_usd: float
    budget_tokens: int

    status: RunStatus = "running"
    stopping: RunStatus | None = None  # the status to take once its workers have stopped
    reason: str = ""
    launched: float = 0  # when it was handed to a runner that has not started yet
    ended: float | None = None
    warnings: list[str] = field(default_factory=list)
    unapproved: str = ""  # why the plan waits for a person
    top_tier: bool = False  # a person agreed to it
    landed: str | None = None
    accounts: Accounts = field(default_factory=Accounts)
    waiting_until: float | None = None  # when a usage limit first lets a job start that is ready now

    inquiries: list[Inquiry] = field(default_factory=list)
    batch: int = 0
    reviews: int = 0  # of this batch
    reviewed: str | None = None  # the head that the last review read
    review_from: str | None = None  # where this batch began
    verifications: int = 0
    accepted: str | None = None  # the head that the verifier accepted
    gate_fixes: int = 0

    @property
    def branch(self) -> str:
        return f"swarm/{self.id}"

    def reopen(self, now: float) -> None:
        """It is about to get a runner."""
        self.status, self.stopping, self.reason, self.launched, self.ended = "running", None, "", now, None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Run":
        parts: dict[str, Any] = {
            "pattern": Pattern(**data["pattern"]),
            "accounts": Accounts.from_json(data.get("accounts", {})),
            "gates": [_gate(**gate) for gate in data["gates"]],
            "evidence": Evidence(**data.get("evidence", {})),
            "inquiries": [Inquiry(**inquiry) for inquiry in data["inquiries"]],
        }
        return cls(**data | parts)


def _gate(flaky: bool = False, **fields: Any) -> Gate:
    """Release 0.1.0 knew only whether a whole gate was flaky."""
    gate = Gate(**fields)
    gate.flaky_tests += [gate.command] if flaky else []
    return gate
