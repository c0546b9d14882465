"""Cutting a tree of steps into checks that can run apart, so that a red linter does not hide the tests."""

from collections.abc import Iterator
from dataclasses import dataclass

from swarm.judge.discovery.hazards import DOCKER, SEPARABLE
from swarm.judge.discovery.steps import CheckKind, TaskStep

UNCLEAR = "it cannot run apart from its script"


@dataclass(frozen=True)
class Piece:
    step: TaskStep
    setup: tuple[TaskStep, ...] = ()  # what runs before it
    hazard: str = ""

    @property
    def kind(self) -> CheckKind:
        return "test" if any(leaf.role == "test" for leaf in self.step.checks()) else "lint"


def cut(steps: list[TaskStep], *, is_task: bool) -> Iterator[Piece]:
    """The checks among these steps, and the steps that are left out.

    A task's other steps run before its checks. Those of a CI job set up its machine, and are passed over.
    """
    setup: list[TaskStep] = []
    blocked = ""
    for step in steps:
        hazard = _hazard(step)
        if hazard and (step.hazard or not step.checks()):
            if is_task or _looks_like_check(step):
                yield Piece(step, hazard=hazard)
            if hazard not in SEPARABLE and (is_task or hazard == DOCKER):
                blocked = hazard
        elif step.checks():
            for piece in _parts(step):
                reason = piece.hazard or (blocked if piece.kind == "test" else "")
                yield Piece(piece.step, (*setup, *piece.setup), reason)
        elif is_task and any(leaf.role == "setup" for leaf in step.leaves()):
            if step.exact and step.is_usable():
                setup.append(step)
            else:
                blocked = UNCLEAR


def _parts(step: TaskStep) -> Iterator[Piece]:
    if not step.children:
        yield Piece(step, hazard="" if step.exact else UNCLEAR)
        return
    if not step.exact:
        yield Piece(step, hazard=UNCLEAR)
        return
    # The usual command of these is sure to reach every package and to go on after a failure.
    has_better_form = any(
        leaf.tool in ("go test", "cargo test") and leaf.is_rewritten for leaf in step.checks()
    )
    can_run_whole = step.is_usable() and not _hazard(step) and not has_better_form
    inner = [each for child in step.children for each in child.walk()]
    if can_run_whole and len(step.checks()) == 1 and not any(each.is_rewritten for each in inner):
        yield Piece(step)
        return
    parts = list(cut(step.children, is_task=step.call is not None and step.call.usable))
    loses_a_check = any(piece.hazard and piece.kind == Piece(step).kind for piece in parts)
    if can_run_whole and loses_a_check:
        yield Piece(step)
    else:
        yield from parts


def _hazard(step: TaskStep) -> str:
    hazards = [each.hazard for each in step.walk() if each.hazard]
    return min(hazards, key=SEPARABLE.__contains__, default="")


def _looks_like_check(step: TaskStep) -> bool:
    return any(each.tool or (each.call and each.call.kind) for each in step.walk())
