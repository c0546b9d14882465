"""Stacking finished changes on the head, and judging them. This runs in threads, and reads no record.

Changes that arrive together share one run of the gates. If that fails, each is tried by itself where there
is room for that, and otherwise a search finds the first that fails. Those under it merge.
"""

import re
import threading
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from swarm.judge.comparison import Faults
from swarm.judge.judge import Judge, Judgement, Sightings
from swarm.judge.results.test_files import is_test_file
from swarm.judge.running import Stopped
from swarm.judge.slots import GateSlots
from swarm.judge.unseen_merges import unseen_merges
from swarm.model.attempt import Position
from swarm.model.gates import Gate
from swarm.model.task import Task
from swarm.model.workflow import Build
from swarm.workspace import commits
from swarm.workspace.context import RunContext
from swarm.workspace.merging import merge_change


class QueuedChange(NamedTuple):
    attempt: int
    work: str  # its worker's commit
    message: str
    position: Position = Position("", "")
    built_on: tuple[int, ...] = ()  # attempts
    verify: str | None = None
    test_first: bool = False
    tests_allowed_by: str = ""  # who has agreed that it may change what existing tests expect

    @classmethod
    def of(cls, task: Task, build: Build) -> "QueuedChange":
        return cls(
            attempt=task.last.number,
            work=str(task.work.commit),
            message=task.work.message,
            position=task.last.position or Position("", ""),
            built_on=tuple(task.last.built_on),
            verify=task.brief.verify,
            test_first=task.brief.test_first or (build.test_first and task.step == "build"),
            tests_allowed_by="the plan" if task.brief.changes_tests else task.last.tests_allowed_by,
        )

    @property
    def goes_alone(self) -> bool:
        """Whether it is judged by rules of its own, which must not reach the others in a stack."""
        return self.test_first or bool(self.tests_allowed_by or self.position.needs_gate)


# unstable: the gate fails without the change too
Why = Literal["conflict", "gate_failed", "changed_tests", "no_failing_test", "unstable"]


class Rejection(NamedTuple):
    attempt: int
    why: Why
    said: str
    conflicts: tuple[str, ...] = ()
    gate: str = ""  # the command that failed
    tests: tuple[str, ...] = ()  # the first few of its tests that did


class Stacked(NamedTuple):
    attempt: int
    position: Position
    resolved: list[str]  # paths that were not git's own clean merge


@dataclass
class GateVerdict:
    gates: list[Gate]  # as they are after the merged changes
    merged: list[QueuedChange] = field(default_factory=list)
    judgement: Judgement | None = None
    rejection: Rejection | None = None
    suspects: list[QueuedChange] = field(default_factory=list)  # they fail together, and nobody is blamed yet


def stack_up(
    context: RunContext, tip: str, changes: list[QueuedChange], stop: threading.Event
) -> Iterator[Stacked | Rejection]:
    """It ends at a conflict, since a later change may be built on that one."""
    for change in changes:
        merged = merge_change(context, tip, change.work, stop)
        if stop.is_set():  # a lock file may look like a conflict only because its writing was cut short
            raise Stopped
        if conflicts := merged.conflicts:
            said = f"It conflicts with work that finished first, in {', '.join(conflicts)}."
            yield Rejection(change.attempt, "conflict", said, tuple(conflicts))
            return
        commit = commits.commit_tree(
            context.root, merged.tree, [tip], change.message, context.identity, sign=context.git.sign
        )
        position = Position(tip, commit, tuple(merged.needs_gate), merged.tree)
        yield Stacked(change.attempt, position, merged.resolved)
        tip = commit


@dataclass
class Judging:
    """One job of the gates."""

    context: RunContext
    judge: Judge
    slots: GateSlots
    gates: list[Gate]
    accepted: Collection[str] = ()  # the tests whose expectations were allowed to change earlier
    # It is told of an attempt that seems to have failed, and why, before that is confirmed.
    on_suspicion: Callable[[int, str], None] = lambda *_: None

    def start(self, part: list[QueuedChange], unwanted: threading.Event) -> int:
        """Begin the runs that judging these neighbours in the stack will ask for. Returns their number."""
        requests = self.judge.first_requests(*_span(part), self.gates, _must_pass(part))
        for request in requests:
            self.slots.start(request, unwanted)
        return len(requests)

    def early_verdict(self, part: list[QueuedChange]) -> GateVerdict | None:
        """None unless a few tests already show that it fails."""
        judgement = self.judge.early_failure(*_span(part), self.gates)
        if not judgement.failure:
            return None
        if len(part) > 1:
            return GateVerdict(self.gates, suspects=part)
        return GateVerdict(self.gates, rejection=_rejection(part[0], judgement))

    def verdict(
        self, part: list[QueuedChange], *, may_blame: bool, seen: Sightings | None = None
    ) -> GateVerdict:
        """Only a single change can be blamed, and only that is worth running the gates again."""
        first, confirm = part[0], may_blame and len(part) == 1
        if first.test_first and (said := self._no_failing_test(first)):
            rejection = Rejection(first.attempt, "no_failing_test", said) if confirm else None
            return GateVerdict(self.gates, rejection=rejection, suspects=[] if confirm else part)
        judgement = self.judge.compare(
            *_span(part),
            self.gates,
            must_pass=_must_pass(part),
            accepted=self.accepted,
            may_change_tests=bool(first.tests_allowed_by),
            confirm=confirm,
            seen=seen,
            on_sight=partial(self._suspect, first),
        )
        if not confirm and (judgement.failure or judgement.changed_expectations):
            return GateVerdict(self.gates, judgement=judgement, suspects=part)
        if (rejection := _rejection(first, judgement)) is None:
            if unseen := self._unseen_merges(first, judgement):
                return GateVerdict(self.gates, rejection=unseen)
            return GateVerdict(judgement.gates, part, judgement)
        self._learn(judgement)
        return GateVerdict(self.gates, rejection=rejection)

    def find_culprits(self, failed: GateVerdict, behind: list[QueuedChange]) -> Iterator[GateVerdict]:
        """The suspects are the lowest in the stack, and `behind` is the rest of it."""
        seen = Sightings({})
        if judgement := failed.judgement:
            seen = Sightings(judgement.faults, judgement.had_company)
            named = [change for change in failed.suspects if self._is_named(change, judgement.failure)]
            if len(named) == 1:
                self._suspect(named[0], judgement.faults, judgement.failure)
        # If a few tests showed the failure, the search needs only those too.
        if (
            failed.judgement
            and len(failed.suspects) <= self.slots.room
            and (yield from self._try_each(failed.suspects, behind, seen))
        ):
            return
        has_failed = not judgement or bool(judgement.failure)  # or else it has only changed expectations
        yield from self._search(failed.suspects, seen, may_fail_early=has_failed)

    def _try_each(
        self, suspects: list[QueuedChange], behind: list[QueuedChange], seen: Sightings
    ) -> Generator[GateVerdict, None, bool]:
        """Put each on the head by itself, which finds several culprits at once. Returns whether it did."""
        head, singles, has_found = suspects[0].position.on, [suspects[:1]], False
        for change in [*suspects, *behind][1 : self.slots.room]:
            if not (change.goes_alone or change.built_on):
                placed = next(stack_up(self.context, head, [change], self.slots.stop))
                singles += (
                    [[change._replace(position=placed.position)]] if isinstance(placed, Stacked) else []
                )
        with self._started(singles):
            failing = [single for single in singles if self.verdict(single, may_blame=False).suspects]
            for single in failing:
                faults = seen.faults if any(each.attempt == single[0].attempt for each in suspects) else {}
                sightings = Sightings(faults, seen.had_company, len(failing) < len(singles))
                verdict = self.verdict(single, may_blame=True, seen=sightings)
                if verdict.judgement:  # a flake, or these runs got in each other's way
                    self._learn(verdict.judgement)
                    yield GateVerdict(self.gates)
                    break
                has_found = True
                yield verdict
                if verdict.rejection and verdict.rejection.why == "unstable":
                    break
        return has_found

    def _search(
        self, suspects: list[QueuedChange], seen: Sightings, *, may_fail_early: bool
    ) -> Iterator[GateVerdict]:
        """Cut them in as many places as there is room for, and go on with the first part that fails."""
        while suspects:
            size = max(len(suspects) // (self.slots.room + 1), 1)
            parts = [suspects[at : at + size] for at in range(0, len(suspects), size)][: self.slots.room]
            with self._started(parts[1:] if may_fail_early else parts):
                for part in parts:
                    early = self.early_verdict(part) if may_fail_early else None
                    verdict = early or self.verdict(part, may_blame=True, seen=seen)
                    if verdict.suspects:
                        suspects = part
                        break
                    yield verdict
                    if verdict.rejection:
                        return
                    self.gates, suspects = verdict.gates, suspects[len(part) :]
                    seen = seen._replace(has_passed_without=True)

    @contextmanager
    def _started(self, parts: list[list[QueuedChange]]) -> Iterator[None]:
        unwanted = threading.Event()
        try:
            for part in parts:
                self.start(part, unwanted)
            yield
        finally:
            unwanted.set()

    def _is_named(self, change: QueuedChange, failure: str) -> bool:
        """Whether the failure mentions one of its files."""
        words = {word.rstrip(".").rpartition("/")[2] for word in re.findall(r"[\w./-]+", failure)}
        changed = commits.changed_files(self.context.root, *_span([change]))
        return any(path.rpartition("/")[2] in words for path in changed)

    def _suspect(self, change: QueuedChange, faults: Faults, said: str) -> None:
        flaky = {test for gate in self.gates for test in [*gate.flaky_tests, *gate.once_flaky]}
        if not flaky.issuperset(faults):
            self.on_suspicion(change.attempt, said)

    def _learn(self, judgement: Judgement) -> None:
        """What it shows of the gates themselves holds even though nothing merges."""
        self.gates = [
            gate.with_habits_of(judged) for gate, judged in zip(self.gates, judgement.gates, strict=True)
        ]

    def _unseen_merges(self, change: QueuedChange, judgement: Judgement) -> Rejection | None:
        """A merge within one line of code counts only if the gates would have failed on a wrong one."""
        commit, doubtful = change.position.commit, change.position.needs_gate
        if doubtful and (paths := unseen_merges(self.context, self.slots, commit, doubtful, judgement.gates)):
            said = f"It conflicts with work that finished first, in {', '.join(paths)}, which no gate reads."
            return Rejection(change.attempt, "conflict", said, tuple(paths))
        return None

    def _no_failing_test(self, change: QueuedChange) -> str:
        """Why the change's tests are not seen to fail without its code, or "" if they are."""
        before, after = _span([change])
        if not any(map(is_test_file, commits.changed_files(self.context.root, before, after))):
            return "It has no test. First write one that fails without the change."
        if not self.judge.fail_alone(before, after, self.gates, _must_pass([change])):
            return "Its tests pass without the rest of the change. Write one that fails first."
        return ""


def _span(part: list[QueuedChange]) -> tuple[str, str]:
    return part[0].position.on, part[-1].position.commit


def _must_pass(part: list[QueuedChange]) -> list[str]:
    return [change.verify for change in part if change.verify]


def _rejection(change: QueuedChange, judgement: Judgement) -> Rejection | None:
    if judgement.failure:
        why: Why = "unstable" if judgement.is_unstable else "gate_failed"
        tests = tuple(judgement.failed_tests)
        return Rejection(change.attempt, why, judgement.failure, gate=judgement.failed_gate, tests=tests)
    if judgement.changed_expectations and not change.tests_allowed_by:
        return Rejection(change.attempt, "changed_tests", judgement.describe_expectations())
    return None
