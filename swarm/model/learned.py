"""What earlier runs have changed in this one, and what they let it expect."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Learned:
    # shared and added: a file was put into a subtask's scope. allowed: it was reserved after the fact.
    what: Literal["shared", "added", "allowed", "tier", "strategy", "flaky"]
    subject: str  # the path, tier, strategy or test
    reason: str
    task: str = ""

    @property
    def text(self) -> str:
        said = {
            "shared": "{} is shared.",
            "added": "{} is added to a subtask's files.",
            "allowed": "A change to {} is allowed, though the plan left it out.",
            "tier": "Work starts on the {} tier.",
            "strategy": "The plan is {}.",
            "flaky": "`{}` was run again before anyone was blamed.",
        }
        return f"{said[self.what].format(self.subject)} {self.reason}"


@dataclass(kw_only=True)
class Estimate:
    """For a run's first plan, from when it is adopted to when the run completes."""

    seconds: float
    cost_usd: float | None
    text: str
    time_error: float | None  # of earlier estimates, as a share
    cost_error: float | None
    raw_seconds: float  # of its subtasks alone, before earlier runs corrected that
    raw_cost_usd: float | None

    since: float  # when the run last started to work
    elapsed: float = 0  # before that; waiting for a person does not count
    actual: tuple[float, float | None] | None = None  # seconds and dollars, at its first completion
