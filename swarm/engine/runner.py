"""The main loop.

Attempts, inquiries and merges run in threads and report back through one queue. The loop alone touches the
run's record: each step takes in what has happened and decides what starts next, in one transaction.
"""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import Any

from hive.errors import EXPECTED, as_refusal
from hive.store import Store
from mail.paths import Paths
from swarm.agents import Reply, Usage
from swarm.config import Config, load_config
from swarm.engine import recovery, stages
from swarm.engine.attempt import Attempt, Result
from swarm.engine.dispatch import Dispatcher
from swarm.engine.inquiries import Answer, Question, ask
from swarm.engine.machines import Machines, open_machines
from swarm.engine.merge_queue import Change, Verdict, merge, try_gates
from swarm.engine.outcomes import HOLD_SECONDS, Outcomes, hold, put_back
from swarm.gates.check import Stopped
from swarm.routing import Router
from swarm.runs import cells
from swarm.runs.liveness import sole_runner
from swarm.runs.record import Record
from swarm.runs.state import ACTIVE, SETTLED, Job
from swarm.workspace.site import Site, open_site

TICK_SECONDS = 0.2  # how soon it sees a person's command
FLUSH_SECONDS = 1.5
NEW_CELLS_SECONDS = 1.0
GATHER_SHARE = 0.15  # of a gate's time, spent waiting for more changes to test with the first


def drive(store: Store, run_id: str, interrupted: threading.Event | None = None) -> Record:
    """Drive a new or reopened run until it ends or needs a person.

    Setting `interrupted` stops it in good order. A run that was cancelled meanwhile stays so.
    """
    record = Record(store, run_id)
    repo = record.repo
    with sole_runner(record), recovery.noting_failure(record):
        record.reload()
        if record.run.status != "running":
            return record
        config = load_config(repo)
        with open_site(repo, run_id, config) as site:
            recovery.take_over(record, site)
            with open_machines(record, site, config) as machines:
                Runner(record, site, machines, config, interrupted or threading.Event()).run()
            unfinished = [subtask for subtask in record.subtasks.values() if subtask.status not in SETTLED]
            recovery.put_away(site, {subtask.worktree for subtask in unfinished})
    return record


class Runner:
    def __init__(
        self, record: Record, site: Site, machines: Machines, config: Config, interrupted: threading.Event
    ) -> None:
        self.record = record
        self.site = site
        self.machines = machines
        self.interrupted = interrupted
        router, paths = Router(config, record.run.agent), Paths(record.repo)
        self.outcomes = Outcomes(record, config, router, paths)
        self.dispatcher = Dispatcher(record, config, router, paths)
        self.stop = threading.Event()
        self.check = partial(machines.check, self.stop)
        self.events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.pool = ThreadPoolExecutor(record.run.pattern.workers + 4)
        self.under_way = 0
        self.published: str | None = None  # where it last put the branch
        self.merging_since: float | None = None
        self.gate_seconds = 0.0
        self.merge_at: float | None = None
        self.due: dict[str, float] = {}
        self.taken: list[Callable[[], None]] = []
        self.to_launch: list[Callable[[], object]] = []

    def run(self) -> None:
        record = self.record
        with record.editing():
            self._begin()
        try:
            while True:
                with record.editing():
                    self._step()
                # Only now that the step is stored may the world see it.
                while self.to_launch:
                    self.to_launch.pop(0)()
                ending = record.run.stopping and not self.under_way
                if ending or self.published != record.run.head:
                    recovery.publish(record, self.published)
                    self.published = record.run.head
                if not ending:
                    self._wait()
                elif self._finish():  # last, so that whoever sees the status finds the branch in place
                    return
        finally:
            self.stop.set()
            self.pool.shutdown()

    def _finish(self) -> bool:
        record = self.record
        with record.store.transaction():
            spoken_to = record.reload()
            with record.editing():
                assert record.run.stopping
                if spoken_to and record.run.stopping in ("blocked", "awaiting_approval", "failed"):
                    record.run.stopping, record.run.reason = None, ""  # it may just have been answered
                    self.stop.clear()
                    return False
                recovery.finish(record, record.run.stopping)
                return True

    def _begin(self) -> None:
        run = self.record.run
        run.launched = 0
        for gate in run.gates:
            gate.green = gate.green or None  # whatever made it red may have been mended
        cells.take_cells(self.record)

    def _wait(self) -> None:
        gathering = max(self.merge_at - time.monotonic(), 0) if self.merge_at else TICK_SECONDS
        try:
            self.taken = [self.events.get(timeout=min(TICK_SECONDS, gathering))]
        except queue.Empty:
            self.taken = []

    def _step(self) -> None:
        record, run = self.record, self.record.run
        if self.interrupted.is_set():
            stages.stop(record, "interrupted")
        while self.taken or not self.events.empty():
            (self.taken.pop() if self.taken else self.events.get())()
        if not run.stopping:
            self._chores()
        while not run.stopping and not self._start_all():
            if not self._new_cells():
                stages.advance(record)
        if run.stopping:
            self.stop.set()
            self.merge_at = None

    def _start_all(self) -> bool:
        """Start what can start. Returns whether there is anything to wait for."""
        run = self.record.run
        if run.unapproved and run.epic_id:
            stages.stop(self.record, "awaiting_approval", run.unapproved)
            return True
        for work in self.dispatcher.start_work():
            on_action = partial(self._acted, work.turn)
            if isinstance(work, Attempt):
                self._launch(
                    partial(self.machines.attempt, work, self.stop, on_action),
                    partial(self._attempted, work),
                )
            else:
                self._launch(
                    partial(ask, self.site, work, self.stop, on_action), partial(self._answered, work)
                )
        if self.merging_since is None:
            self._start_merge()
        return bool(self.under_way or self.dispatcher.waiting or self.merge_at or run.stopping)

    def _start_merge(self) -> None:
        record, run, now = self.record, self.record.run, time.monotonic()
        gates = deepcopy(run.gates)
        if any(gate.green is None for gate in gates):
            work = partial(try_gates, self.check, run.head, gates)
        elif waiting := record.with_status("merging"):
            # Workers that started together end together, and one gate run can serve them all.
            self.merge_at = self.merge_at or now + GATHER_SHARE * min(self.gate_seconds, 30)
            if now < self.merge_at and self._others_due():
                return
            test_first = run.pattern.test_first
            changes = [
                Change(
                    each.id, str(each.commit), each.message, each.verify, test_first and each.origin == "plan"
                )
                for each in waiting
            ]
            work = partial(merge, self.site, self.check, run.head, changes, gates)
        else:
            return
        self.merging_since, self.merge_at = now, None
        self._launch(work, self._merged)

    def _others_due(self) -> bool:
        """Whether a running attempt has had about as long as those that have just ended."""
        record = self.record
        latest = {turn.subject: turn for turn in record.turns}
        started = max(latest[each.id].started for each in record.with_status("merging"))
        return any(
            latest[each.id].started <= started + GATHER_SHARE * self.gate_seconds
            for each in record.with_status("running")
        )

    def _chores(self) -> None:
        record = self.record
        if self._is_due("holds", HOLD_SECONDS / 4):
            for subtask in record.with_status(*ACTIVE):
                hold(record, subtask)
        if self._is_due("cells", NEW_CELLS_SECONDS):
            self._new_cells()
        if self._is_due("flush", FLUSH_SECONDS) and record.turns:
            self.to_launch.append(partial(self.pool.submit, lambda: Store(record.store.repo).close()))

    def _new_cells(self) -> bool:
        record, before = self.record, len(self.record.subtasks)
        watching = record.run.pattern.open_list or any(
            each.outside_needs for each in record.subtasks.values()
        )
        if watching and record.run.epic_id and not record.run.unapproved:
            cells.adopt_epic(record)
        return len(record.subtasks) > before

    def _is_due(self, chore: str, every: float) -> bool:
        if due := time.monotonic() >= self.due.get(chore, 0):
            self.due[chore] = time.monotonic() + every
        return due

    def _launch(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """Do `work` in a thread once this step is stored. A later step gives `then` its result, or None."""

        def ended(future: Future[Any]) -> None:
            self.under_way -= 1
            result = None
            try:
                result = future.result()
            except Stopped:
                pass
            except EXPECTED as error:  # the machine's trouble, such as a full disk, and no worker's fault
                stages.stop(self.record, "failed", as_refusal(error).message)
            then(result)

        def submit() -> None:
            self.pool.submit(work).add_done_callback(lambda future: self.events.put(partial(ended, future)))

        self.under_way += 1
        self.to_launch.append(submit)

    def _acted(self, number: int, action: str, usage: Usage) -> None:
        """Called in a worker's thread."""

        def note() -> None:
            self.record.turns[number - 1].action = action[:200]
            self._count(number, usage)
            self.dispatcher.over_budget()

        self.events.put(note)

    def _count(self, number: int, usage: Usage) -> None:
        turn, agent = self.record.turns[number - 1], self.dispatcher.agents.get(number)
        usage = agent.priced(usage) if agent else usage
        turn.cost_usd = turn.cost_usd if usage.cost_usd is None else usage.cost_usd
        turn.tokens = turn.tokens if usage.tokens is None else usage.tokens

    def _turn_over(self, number: int, job: Job, reply: Reply) -> None:
        self._count(number, reply.usage)
        self.dispatcher.agents.pop(number, None)
        self.record.turns[number - 1].ended = self.record.store.now()
        if reply.ending == "over_budget":
            self.dispatcher.over_budget()
        if reply.ending != "provider_fault":
            job.faults, job.conversation = 0, reply.conversation

    def _attempted(self, attempt: Attempt, result: Result | None) -> None:
        subtask = self.record.subtasks[attempt.cell]
        self._turn_over(attempt.turn, subtask, result.reply if result else Reply("cancelled"))
        if result:
            self.outcomes.after_attempt(subtask, result)
        else:
            put_back(self.record, subtask, "cancelled")

    def _answered(self, question: Question, answer: Answer | None) -> None:
        answer = answer or Answer(Reply("cancelled"))
        inquiry = next(each for each in self.record.run.inquiries if each.kind == question.inquiry.kind)
        self._turn_over(question.turn, inquiry, answer.reply)
        self.record.turns[question.turn - 1].ending = answer.reply.ending
        stages.after_inquiry(self.record, inquiry, answer)

    def _merged(self, verdict: Verdict | None) -> None:
        assert self.merging_since is not None
        if verdict and not verdict.rejection:
            self.gate_seconds = time.monotonic() - self.merging_since
        self.merging_since = None
        # Ctrl-C also reaches the git commands that a gate's verdict rests on.
        if verdict and not self.interrupted.is_set():
            self.outcomes.after_merge(verdict)
