"""Merging waiting changes and judging them together.

The changes are stacked on the head and the gates run once. If they fail, a binary search finds the first
change that breaks them: those before it land, and those after it wait for the next round.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from swarm.judge.judge import Judge, Judgement
from swarm.judge.results.test_files import is_test_file
from swarm.model.gates import Gate
from swarm.model.task import Task
from swarm.model.workflow import Build
from swarm.workspace import commits
from swarm.workspace.context import RunContext


class Change(NamedTuple):
    cell: str
    commit: str
    message: str
    verify: str | None = None
    test_first: bool = False
    tests_allowed_by: str = ""  # who has agreed that it may change what existing tests expect

    @classmethod
    def of(cls, task: Task, build: Build) -> "Change":
        test_first = build.test_first and task.step == "build"
        allowed_by = "the plan" if task.brief.changes_tests else task.last.tests_allowed_by
        return cls(
            task.id, str(task.work.commit), task.work.message, task.brief.verify, test_first, allowed_by
        )

    @property
    def goes_alone(self) -> bool:
        """Whether it is judged by rules of its own, which must not reach the others in a stack."""
        return self.test_first or bool(self.tests_allowed_by)


class Rejection(NamedTuple):
    cell: str
    # unstable: the gate fails without the change too
    why: Literal["conflict", "gate_failed", "changed_tests", "no_failing_test", "unstable"]
    said: str
    conflicts: tuple[str, ...] = ()


@dataclass
class GateVerdict:
    gates: list[Gate]  # as they are after the last merged change
    merged: dict[str, str] = field(default_factory=dict)  # cell -> its commit, in order
    judgements: list[tuple[Judgement, str]] = field(default_factory=list)  # each with who allowed its tests
    rejection: Rejection | None = None


def merge(
    context: RunContext,
    judge: Judge,
    head: str,
    changes: list[Change],
    gates: list[Gate],
    accepted: Collection[str] = (),
) -> GateVerdict:
    """`accepted` are the tests whose expectations earlier changes were allowed to alter."""
    verdict = GateVerdict(gates)
    stack: list[tuple[Change, str]] = []
    for change in changes:
        tip = stack[-1][1] if stack else head
        tree, conflicts = commits.merge_trees(context.root, tip, change.commit)
        if stack and (conflicts or change.goes_alone):
            continue  # what is under it may not land
        if conflicts:
            said = f"It conflicts with work that merged first, in {', '.join(conflicts)}."
            verdict.rejection = Rejection(change.cell, "conflict", said, tuple(conflicts))
            return verdict
        commit = commits.commit_tree(
            context.root, tree, [tip], change.message, context.identity, sign=context.git.sign
        )
        if change.test_first and (said := _no_failing_test(context, judge, head, commit, change, gates)):
            verdict.rejection = Rejection(change.cell, "no_failing_test", said)
            return verdict
        stack.append((change, commit))
        if change.goes_alone:
            break

    good, bad = 0, len(stack) + 1  # lengths of the stack known to pass, and suspected to fail
    while good < len(stack):
        length = len(stack) if bad > len(stack) else max((good + bad) // 2, good + 1)
        part = stack[good:length]
        judgement = judge.compare(
            stack[good - 1][1] if good else head,
            part[-1][1],
            verdict.gates,
            must_pass=[change.verify for change, _ in part if change.verify],
            accepted=accepted,
            confirm=len(part) == 1,  # reruns are for the one change that would be blamed
        )
        if rejection := _rejection(part[0][0], judgement):
            for gate, judged in zip(verdict.gates, judgement.gates, strict=True):
                gate.flaky_tests = judged.flaky_tests
            if len(part) == 1:
                verdict.rejection = rejection
                break
            bad = length
        else:
            verdict.gates, good = judgement.gates, length
            verdict.merged |= {change.cell: commit for change, commit in part}
            verdict.judgements.append((judgement, part[0][0].tests_allowed_by))
            bad = bad if bad > good else len(stack) + 1  # the failure was a flake
    return verdict


def _rejection(change: Change, judgement: Judgement) -> Rejection | None:
    if judgement.failure:
        return Rejection(
            change.cell, "unstable" if judgement.is_unstable else "gate_failed", judgement.failure
        )
    if judgement.changed_expectations and not change.tests_allowed_by:
        return Rejection(change.cell, "changed_tests", judgement.describe_expectations())
    return None


def _no_failing_test(
    context: RunContext, judge: Judge, head: str, commit: str, change: Change, gates: list[Gate]
) -> str:
    """Why the change's tests are not seen to fail without its code, or "" if they are."""
    if not any(map(is_test_file, commits.changed_files(context.root, head, commit))):
        return "It has no test. First write one that fails without the change."
    if not judge.fail_alone(head, commit, gates, [change.verify] if change.verify else []):
        return "Its tests pass without the rest of the change. Write one that fails first."
    return ""
