"""What every agent is given and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Role = Literal["worker", "planner", "reviewer"]

Ending = Literal[
    "finished",  # it ended its turn; whether the work is any good is for the gates to say
    "failed",  # it crashed or was refused
    "timeout",
    "silent",  # it had started work, then gave no sign of life for too long
    "cancelled",
    "over_budget",
    "provider_fault",  # the model's server failed, which says nothing about the task
]


@dataclass(frozen=True)
class Usage:
    """None means that the client did not report it, which is not the same as zero."""

    tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Limits:
    seconds: float
    silence_seconds: float
    cost_usd: float | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class Job:
    """One turn of one agent."""

    prompt: str
    cwd: Path
    role: Role  # planners and reviewers cannot write
    name: str  # its name in mail and reservations
    owner: str  # marks its processes, so that they can be found and ended
    log: Path
    limits: Limits
    env: Mapping[str, str] = field(default_factory=dict)
    conversation: str | None = None  # from an earlier reply in the same folder, to continue it


@dataclass(frozen=True)
class Reply:
    ending: Ending
    text: str = ""  # its last message
    detail: str = ""  # why it did not finish
    conversation: str | None = None
    usage: Usage = Usage()  # of this turn alone


# Told each action in a few words, and the turn's usage so far.
OnAction = Callable[[str, Usage], None]
