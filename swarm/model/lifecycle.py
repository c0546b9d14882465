"""Every state of a run, a task and an attempt, and every move between them. Only this file writes one."""

from collections.abc import Mapping
from typing import Literal, Protocol, TypeVar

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
RUN_MOVES: Mapping[RunStatus, tuple[RunStatus, ...]] = {
    "running": (
        "completed",
        "failed",
        "blocked",
        "awaiting_approval",
        "over_budget",
        "cancelled",
        "interrupted",
    ),
    "failed": ("running", "cancelled"),
    "blocked": ("running", "cancelled"),
    "awaiting_approval": ("running", "cancelled"),
    "over_budget": ("running", "cancelled"),
    "interrupted": ("running", "cancelled"),
    "cancelled": ("running",),
    "completed": ("running",),  # a person revises it
}
OVER: tuple[RunStatus, ...] = ("completed", "failed", "cancelled")  # it has let go of its cells
UNFINISHED: tuple[RunStatus, ...] = ("running", "interrupted", "over_budget")  # a backlog goes on with it

TaskStatus = Literal[
    "pending", "running", "merging", "merged", "done", "failed", "blocked", "awaiting_approval", "skipped"
]
TASK_MOVES: Mapping[TaskStatus, tuple[TaskStatus, ...]] = {
    # A pending task is blocked by a provider or a host, awaits approval for the top tier, or has bad paths.
    # One that was sent back early returns to the merge queue if its failure is not confirmed.
    "pending": ("running", "merging", "blocked", "awaiting_approval", "failed", "skipped"),
    "running": ("merging", "done", "pending", "blocked", "awaiting_approval", "failed", "skipped"),
    "merging": ("merged", "pending", "awaiting_approval", "failed", "skipped"),
    "awaiting_approval": ("merging", "pending", "skipped"),
    "blocked": ("pending", "skipped"),
    "failed": ("pending", "skipped"),
    "merged": (),  # a change is on the run's branch
    "done": (),  # a plan, a report or a verdict was given, or a subtask needed no change
    "skipped": (),
}
DELIVERED: tuple[TaskStatus, ...] = ("merged", "done")
SETTLED: tuple[TaskStatus, ...] = (*DELIVERED, "skipped")  # what depends on it may start
ACTIVE: tuple[TaskStatus, ...] = ("running", "merging")
ASKING: tuple[TaskStatus, ...] = ("blocked", "awaiting_approval")  # it has a question for a person

# An attempt has no ending while its worker works, or while its change waits for the gates or for a person.
Success = Literal["merged", "answered"]
Failure = Literal[  # the worker's doing, so it uses an attempt and is evidence for learning
    "failed",  # the worker crashed
    "timeout",
    "silent",
    "over_budget",
    "rejected",  # its answer or its change cannot be used, or a person turned it down
    "no_change",
    "out_of_scope",
    "conflict",
    "gate_failed",
    "changed_tests",
    "no_failing_test",
]
Neutral = Literal[  # it counts as an attempt, but says nothing about the worker
    "blocked",  # the worker asked a question
    "declined",  # the worker saw nothing to change
    "partial",  # the worker goes on with what remains
    "replan",  # the worker says that the plan is wrong
    "skipped",
]
Void = Literal[  # it does not count
    "cancelled",
    "steered",  # a person wrote while the worker worked
    "nudged",  # the worker went silent for the first time
    "message_refused",  # by a commit hook that had nothing against the change
    "provider_fault",
    "client_fault",
    "usage_limit",
    "outdated",  # work that it was built on was replaced, or did not merge
    "outrun",  # another attempt at its task finished first
    "lost",  # with the host that it ran on
]
Ending = Success | Failure | Neutral | Void

Status = TypeVar("Status", bound=str)


class HasStatus(Protocol[Status]):
    status: Status


class HasEnding(Protocol):
    ending: Ending | None


class IllegalMove(Exception):
    """A fault in Hiveswarm. Whatever a person or an agent can ask for is checked before it gets here."""


def move(item: HasStatus[Status], status: Status, moves: Mapping[Status, tuple[Status, ...]]) -> None:
    if status not in moves[item.status]:
        raise IllegalMove(f"A {type(item).__name__} cannot go from {item.status} to {status}.")
    item.status = status


def end(attempt: HasEnding, ending: Ending) -> None:
    if attempt.ending is not None:
        raise IllegalMove(f"An attempt that ended as {attempt.ending} cannot end again as {ending}.")
    attempt.ending = ending
