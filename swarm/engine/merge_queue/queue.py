"""What the merge queue does next, and what its verdicts mean for the run.

The stack is cut into parts. The gates run on several parts at once, and one job at a time reads their
results, lowest part first, so the head only ever moves to a commit that has passed.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from hive.errors import Refusal
from swarm.engine.coordinator import Coordinator
from swarm.engine.merge_queue.judging import GateVerdict, Judging, QueuedChange, Rejection, Stacked, stack_up
from swarm.judge.evidence import add_judgement, why_unfit
from swarm.judge.footprint import are_quick, room_for, seconds_of
from swarm.judge.judge import Judge
from swarm.judge.slots import MAX_SLOTS, GateSlots, StoppableGateRunner
from swarm.model import stack
from swarm.model.attempt import Attempt
from swarm.model.gates import Gate
from swarm.model.output import gist
from swarm.model.task import Task
from swarm.model.workflow import Draft
from swarm.workspace.context import RunContext

MAX_HELD_CONFLICTS = 50
MAX_UNSTABLE_VERDICTS = 3  # on one change, before the run stops
GATHER_SHARE = 0.2  # of the gates' time, spent waiting for more changes to test with the first
MAX_GATHER_SECONDS = 5
REST_FACTOR = 4  # times as long as a judgement took beyond its gates, which is mostly git scanning the tree


class QueueJob(NamedTuple):
    work: Callable[[], Iterable[Any]]  # runs outside any transaction
    take: Callable[[Any], None]  # is given each thing that the work yields, inside one
    end: Callable[[], None]  # is called last, however the work ended


@dataclass
class _Part:
    changes: list[QueuedChange]
    started: float
    was_started_ahead: bool = False
    unwanted: threading.Event = field(default_factory=threading.Event)


class MergeQueue:
    def __init__(
        self,
        coordinator: Coordinator,
        context: RunContext,
        check: StoppableGateRunner,
        stop: threading.Event,
        machines: Callable[[], int] = lambda: 1,
        post: Callable[[Callable[[], None]], None] = lambda _: None,
    ) -> None:
        """`post` has the loop do something. Without it, no change is sent back early."""
        self.coordinator = coordinator
        self.record = coordinator.record
        self.context = context
        self.slots = GateSlots(check, stop)
        self.judge = Judge(context, self.slots, self.record.run.base)
        self.gathering_until: float | None = None
        self._machines = machines
        self._post = post
        self._parts: list[_Part] = []
        self._failed: GateVerdict | None = None  # whose culprits are still to be found
        self._is_stacking = self._is_judging = self._is_searching = False
        self._resting_until = 0.0
        self._prepared: set[str] = set()
        self._unstable: Counter[int] = Counter()

    @property
    def is_ready(self) -> bool:
        """Whether the project's own gates are known to be able to run."""
        return bool(self._prepared) or not self.record.run.gates

    def jobs(self, may_stack: Callable[[Task], bool]) -> Iterator[QueueJob]:
        """All that can start now."""
        run, stacked = self.record.run, stack.stacked(self.record)
        self.slots.room = min(room_for(run.gates, self._machines()), MAX_SLOTS)
        if not self._is_stacking and (tasks := stack.next_to_stack(self.record, may_stack)):
            self._is_stacking, tip = True, stack.tip_of(self.record, stacked)
            work = partial(stack_up, self.context, tip, self._changes(tasks), self.slots.stop)
            order = [task.last.number for task in [*stacked, *tasks]]
            yield QueueJob(work, partial(self._take_stacked, order), self._end_stacking)

        changes = self._changes(stacked)
        self._drop_parts(keep=changes)
        if trial := self._trial():
            self.gathering_until = None
            if not self._is_judging:
                if not self.is_ready:  # a first install may take minutes
                    self.record.tell("Preparing a copy of the project, with its packages.")
                yield self._judging_job(trial)
            return
        if self._failed and not self._is_judging:
            if self.slots.room > len(changes) and self._should_gather(self._failed.suspects):
                return
            failed, self._failed = self._failed, None
            if changes[: len(failed.suspects)] == failed.suspects:
                self._is_searching = True
                behind = changes[len(failed.suspects) :]
                yield self._judging_job(partial(self._judging().find_culprits, failed, behind))
        while part := self._next_part(changes):
            self._parts.append(part)
            if len(self._parts) > 1:
                part.was_started_ahead = True
                yield QueueJob(partial(_start, self._judging(), part), lambda _: None, lambda: None)
        if self._parts and not self._is_judging:
            may_blame = not any(gate.is_reused for gate in run.gates)
            yield self._judging_job(partial(_judge, self._judging(), self._parts[0], may_blame))

    def pause(self) -> None:
        """The run is stopping, which ends the runs that were started ahead."""
        self._drop_parts()
        self.gathering_until = None

    def close(self) -> None:
        self.slots.close()
        with suppress(OSError):  # later runs can do without it
            for commit in {self.record.run.base, self.record.run.head}:
                self.judge.known.keep(commit)

    def stop_if_unfit(self) -> None:
        run = self.record.run
        has_workers = any(task.role == "worker" for task in self.record.tasks.values())
        if reason := why_unfit(run.gates, plan_is_known=has_workers):
            self.record.stop("blocked", reason)

    def _trial(self) -> Callable[[], list[GateVerdict]] | None:
        """A job that must come before any merge: looking for new gates' programs, then running them."""
        head, gates = self.record.run.head, self.record.run.gates
        if not self._prepared.issuperset(gate.command for gate in gates):
            gates = deepcopy(gates)
            return lambda: [GateVerdict(self.judge.prepare(head, gates))]
        if any(gate.is_untried for gate in gates):
            # Drafts are judged outside the queue, where nothing would confirm an earlier run's results.
            gates, may_reuse = deepcopy(gates), not self.record.run.workflow.may_take(Draft)
            return lambda: [GateVerdict(self.judge.try_gates(head, gates, may_reuse=may_reuse))]
        return None

    def _next_part(self, changes: list[QueuedChange]) -> _Part | None:
        rest = changes[sum(len(part.changes) for part in self._parts) :]
        # A part may take several runs. One that is cut only once it can start has more changes to share them.
        has_no_room = len(self._parts) >= self.slots.room or (self._parts and self.slots.is_full)
        if not rest or self._failed or self._is_searching or has_no_room:
            self.gathering_until = None
            return None
        together = list(takewhile(lambda change: not change.goes_alone, rest))
        finished = self.record.attempt(rest[0].attempt).ended or self.record.now()
        has_waited = self.record.now() - finished > self._short_wait()  # others have had their time to come
        if together == rest and not has_waited and self._should_gather(rest):
            return None
        # In a large repository, judging each change at once would take the processor from the workers.
        if self.record.now() < self._resting_until and self.record.with_status("running"):
            return None
        self.gathering_until = None
        # A run that is about to end is left alone, since its failure then needs one run less to confirm.
        if len(self._parts) == 1:
            ends = self._parts[0].started + seconds_of(self.record.run.gates)
            if abs(ends - self.record.now()) < self._short_wait():
                return None
        return _Part(together or rest[:1], self.record.now())

    def _short_wait(self) -> float:
        return min(GATHER_SHARE * seconds_of(self.record.run.gates), MAX_GATHER_SECONDS)

    def _should_gather(self, changes: list[QueuedChange]) -> bool:
        """Whether a worker has had about as long as these took, and so is worth a short wait."""
        record, now, window = self.record, self.record.now(), self._short_wait()
        until = self.gathering_until or now + window
        attempts = [record.attempt(change.attempt) for change in changes]
        usual = min((each.ended or now) - each.started for each in attempts)
        is_more_coming = self._is_stacking or any(
            now - task.last.started >= usual - window for task in record.with_status("running")
        )
        self.gathering_until = until if now < until and is_more_coming and not record.run.hosted else None
        return self.gathering_until is not None

    def _drop_parts(self, keep: list[QueuedChange] | None = None) -> None:
        """All of them, or those that are no longer the lowest changes of this stack."""
        left, kept = keep or [], []
        for part in self._parts:
            if left[: len(part.changes)] == part.changes:
                left = left[len(part.changes) :]
                kept.append(part)
            else:
                part.unwanted.set()
        self._parts = kept

    def _changes(self, tasks: list[Task]) -> list[QueuedChange]:
        build = self.record.run.workflow.build
        return [QueuedChange.of(task, build) for task in tasks]

    def _judging(self) -> Judging:
        run = self.record.run
        accepted = list(run.evidence.changed_expectations)

        def on_suspicion(number: int, said: str) -> None:
            self._post(partial(self._send_back_early, number, said))

        return Judging(self.context, self.judge, self.slots, deepcopy(run.gates), accepted, on_suspicion)

    def _send_back_early(self, number: int, said: str) -> None:
        run = self.record.run
        # Quick gates are waited for. So are those that the worker's own run of them could disturb.
        should_wait = are_quick(run.gates) or any(gate.runs_alone for gate in run.gates)
        if not (should_wait or run.stopping) and (attempt := self._waiting(number)):
            self.coordinator.outcomes.send_back_early(attempt, said)

    def _judging_job(self, work: Callable[[], Iterable[GateVerdict]]) -> QueueJob:
        def end() -> None:
            self._is_judging = self._is_searching = False
            self.record.clear_suspects()
            now, run = self.record.now(), self.record.run
            if run.head != head and not run.hosted and are_quick(run.gates):
                overhead = now - started - seconds_of(run.gates)
                self._resting_until = now + min(REST_FACTOR * overhead, MAX_GATHER_SECONDS)

        self._is_judging, head, started = True, self.record.run.head, self.record.now()
        return QueueJob(work, self._take_verdict, end)

    def _end_stacking(self) -> None:
        self._is_stacking = False

    def _take_stacked(self, order: list[int], placed: Stacked | Rejection) -> None:
        """`order` has the attempts of the stack as it was being built, lowest first."""
        if (attempt := self._waiting(placed.attempt)) is None:
            return
        if isinstance(placed, Rejection):
            # If the work that it conflicts with is rejected, this attempt is excused as a dependant's is.
            under = (self.record.attempt(number) for number in order[: order.index(attempt.number)])
            rivals = [each.number for each in under if set(placed.conflicts).intersection(each.work.changed)]
            attempt.built_on = sorted({*attempt.built_on, *rivals})
            self._reject(placed)
        else:
            attempt.position = placed.position
            attempt.work.resolved = sorted({*attempt.work.resolved, *placed.resolved})

    def _take_verdict(self, verdict: GateVerdict) -> None:
        record, run = self.record, self.record.run
        if self._changes(stack.stacked(record)[: len(verdict.merged)]) != verdict.merged:
            # One of them was sent back early, or a person has taken it out.
            habits = [gate.with_habits_of(new) for gate, new in zip(run.gates, verdict.gates, strict=False)]
            verdict = GateVerdict(habits)
        for position, gate in enumerate(verdict.gates):
            before, run.gates[position] = run.gates[position], gate
            gate.required = before.required  # a plan may have arrived meanwhile
            self._prepared.add(gate.command)
            self._tell_of(before, gate)
        if verdict.merged and verdict.judgement:
            add_judgement(run.evidence, verdict.judgement, verdict.merged[0].tests_allowed_by)
        for change in verdict.merged:
            self.coordinator.outcomes.merged(record.attempt(change.attempt), change.position.commit)
        if verdict.suspects and (reused := [gate for gate in run.gates if gate.is_reused]):
            for gate in reused:  # nobody is blamed on the word of an earlier run
                gate.forget()
        elif verdict.suspects or verdict.rejection:
            self._drop_parts()
            self._failed = verdict if verdict.suspects else None
        if verdict.rejection:
            self._reject(verdict.rejection)

    def _waiting(self, number: int) -> Attempt | None:
        """The attempt, if its change still waits for the gates."""
        attempt = self.record.attempt(number)
        return attempt if not attempt.ending and self.record.tasks[attempt.task].status == "merging" else None

    def _tell_of(self, before: Gate, gate: Gate) -> None:
        record, run = self.record, self.record.run
        for test in gate.flaky_tests[len(before.flaky_tests) :][:5]:
            about = gate.command if test == gate.command else ""
            record.warn(f"`{test}` is flaky: it failed and then passed on the same commit.", gate=about)
        if gate.runs_alone and not before.runs_alone:
            record.tell(f"`{gate.command}` runs on one commit at a time, since {gate.runs_alone}.")
            self._drop_parts()
        when = "before any change" if run.head == run.base else "on the run's branch"
        if gate.not_run and gate.kind == "lint":
            record.warn(f"`{gate.command}` is not run, since {gate.not_run}.", gate=gate.command)
        elif before.green is None and gate.green is False:
            rule = "It can judge no change" if gate.unusable else "Only new failures will block a merge"
            rule = "It must end green" if gate.required else rule
            what = ", ".join(gate.failing[:5]) or gist(gate.output)
            record.warn(f"`{gate.command}` fails {when}. {rule}. {what}", gate=gate.command)
        elif gate.green and not before.green:
            now = f"is green {when}" if before.green is None else "has turned green"
            since = "was green on these files in an earlier run" if gate.is_reused else now
            record.tell(f"`{gate.command}` {since}.")

    def _reject(self, rejection: Rejection) -> None:
        outcomes, said = self.coordinator.outcomes, rejection.said
        judged = self.record.attempt(rejection.attempt)
        if rejection.why == "gate_failed":
            judged.failed_gate, judged.failed_tests = rejection.gate, list(rejection.tests)
        if suspect := self.record.tasks[judged.task].suspect:
            if rejection.why == "gate_failed":
                outcomes.confirm(suspect, said)
                return
            self.record.clear_suspects()
        if (attempt := self._waiting(rejection.attempt)) is None:
            return
        if rejection.why == "changed_tests":
            outcomes.changed_tests(attempt, said)
        elif rejection.why == "unstable":  # nobody is to blame, so the change stays in the queue
            warning = f"`{rejection.gate}` is flaky or broken: it also fails without the change."
            self.record.warn(warning, gate=rejection.gate)
            self._unstable[attempt.number] += 1
            if self._unstable[attempt.number] % MAX_UNSTABLE_VERDICTS == 0:
                self.record.stop(
                    "blocked", f"A gate now fails on a commit that it passed. Mend its environment. {said}"
                )
        else:
            self._hold_conflicts(self.record.tasks[attempt.task], rejection.conflicts)
            outcomes.send_back(attempt, rejection.why, said)

    def _hold_conflicts(self, task: Task, paths: tuple[str, ...]) -> None:
        """Holding these, its next attempt cannot lose the same race again."""
        task.work.conflicts = sorted({*task.work.conflicts, *paths})
        for path in paths[:MAX_HELD_CONFLICTS]:
            with suppress(Refusal):
                if path != "." and (pattern := self.coordinator.paths.in_git(path)) not in task.held:
                    task.also_held.append(pattern)


def _start(judging: Judging, part: _Part) -> Iterable[GateVerdict]:
    judging.start(part.changes, part.unwanted)
    return ()


def _judge(judging: Judging, part: _Part, may_blame: bool) -> Iterator[GateVerdict]:
    # With room, the full gates do not wait for the few tests that may reject it early. If they take all of
    # it, those tests would only start after them.
    room = judging.slots.room
    started = judging.start(part.changes, part.unwanted) if room > 1 else 0
    verdict = judging.early_verdict(part.changes) if started < room and not part.was_started_ahead else None
    if verdict is None:
        _start(judging, part)
    yield verdict or judging.verdict(part.changes, may_blame=may_blame)
