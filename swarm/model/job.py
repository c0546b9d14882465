"""What a step of a workflow file wants of one task, with its templates filled in."""

from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["worker", "planner", "reviewer"]
Tests = Literal["fail", "pass"]  # what a draft's tests must do on the code as it is


@dataclass
class Shown:
    """A text, or the change between two commits, that a reader is shown."""

    title: str
    text: str = ""
    since: str | None = None
    at: str | None = None


@dataclass(kw_only=True)
class Job:
    key: str  # its step, and the round of each loop around that
    index: int = 0  # which of the step's tasks it is
    role: Role = "reviewer"  # unless its task is a worker's
    tier: str | None = None
    at: str | None = None  # the commit that it reads or runs on

    # For a reader.
    shown: list[Shown] = field(default_factory=list)
    answer: str | dict[str, Any] = "text"
    require: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # the values that `require` names
    cites: bool = False
    reuse: bool = False

    # For a worker.
    start: str | None = None  # the draft that it goes on from
    tests: Tests | None = None
    frozen: list[str] = field(default_factory=list)
    partial: bool = False

    # For a check.
    command: str = ""
    rivals: list[str] = field(default_factory=list)  # the drafts whose tests it runs
