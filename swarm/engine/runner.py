"""The main loop.

Attempts, inquiries and merges run in threads and report back through one queue. The loop alone touches the
run's record: each step takes in what has happened and decides what starts next, in one transaction.
"""

import math
import threading
import time
from copy import deepcopy
from functools import partial
from importlib import import_module

from hive.errors import Refusal
from hive.store import Store
from mail.paths import Paths
from swarm.agents import FAULTS, Reply, Usage
from swarm.config import Config, load_config
from swarm.engine import recovery, stages
from swarm.engine.attempt import Attempt, Result
from swarm.engine.dispatch import Dispatcher
from swarm.engine.inquiries import Answer, Question
from swarm.engine.machines import Machines, open_machines
from swarm.engine.merge_queue import Change, Verdict, merge
from swarm.engine.moves import HOLD_SECONDS, hold, put_back
from swarm.engine.outcomes import Outcomes
from swarm.engine.scheduler import MergeLane
from swarm.engine.threads import Threads
from swarm.engine.waiting import note_limits, retry_provider_faults
from swarm.judge.evidence import why_unfit
from swarm.judge.gates import Gate
from swarm.judge.judge import Judge
from swarm.routing import Router
from swarm.runs import cells
from swarm.runs.liveness import sole_runner
from swarm.runs.record import Record
from swarm.runs.state import ACTIVE, SETTLED, Job
from swarm.sandbox.unconfined import RepositoryWatch, unconfined_warning
from swarm.workspace.site import Site, open_site

TICK_SECONDS = 0.2  # how soon it sees a person's command
FLUSH_SECONDS = 1.5
NEW_CELLS_SECONDS = 1.0
WATCH_SECONDS = 1.0


def drive(store: Store, run_id: str, interrupted: threading.Event | None = None) -> Record:
    """Drive a new or reopened run until it ends or needs a person.

    Setting `interrupted` stops it in good order. A run that was cancelled meanwhile stays so, and
    a completed one is only tidied up.
    """
    record = Record(store, run_id)
    repo = record.repo
    with sole_runner(record), recovery.noting_failure(record):
        record.reload()
        if record.run.status not in ("running", "completed"):
            return record
        config = load_config(repo)
        with open_site(repo, run_id, config) as site:
            recovery.take_over(record, site)
            if record.run.status == "completed":
                recovery.catch_up(record)
            else:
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
        router, paths = Router(config, record.run.agent, machines.has), Paths(record.repo)
        self.outcomes = Outcomes(record, config, router, paths)
        self.dispatcher = Dispatcher(record, config, router, paths)
        self.stop = threading.Event()
        self.config = config
        self.judge = Judge(site, partial(machines.check, self.stop), record.run.base)
        self.prepared: set[str] = set()  # the gates whose programs have been looked for
        self.threads = Threads(record.run.pattern.workers + 4, self._trouble)
        self.lane = MergeLane()
        self.published: str | None = None  # where it last put the branch
        self.due: dict[str, float] = {}
        is_confined = site.sandbox.backend or record.run.cluster
        self.watch = None if is_confined else RepositoryWatch(site.checkout)

    def run(self) -> None:
        record = self.record
        with record.editing():
            recovery.begin(record, self.config)
            if self.watch:
                record.warn(unconfined_warning(self.site.sandbox))
            retry_provider_faults(record)
        try:
            while True:
                with record.editing():
                    self._step()
                self.threads.start()  # only now that the step is stored may the world see it
                ending = record.run.stopping and not self.threads.under_way
                if ending or self.published != record.run.head:
                    recovery.publish(record, self.published)
                    self.published = record.run.head
                if not ending:
                    self.threads.wait(self.lane.pause(time.monotonic(), TICK_SECONDS))
                elif self._finish():  # last, so that whoever sees the status finds the branch in place
                    return
        finally:
            self.stop.set()
            self.threads.join()

    def _step(self) -> None:
        record, run = self.record, self.record.run
        if self.interrupted.is_set():
            stages.stop(record, "interrupted")
        self.threads.take_in()
        if unfit := why_unfit(run.gates, plan_is_known=bool(run.epic_id)):
            stages.stop(record, "blocked", unfit)
        if not run.stopping:
            self._chores()
        while not run.stopping and not self._start_all():
            if not self._new_cells():
                stages.advance(record)
        if run.stopping:
            self.stop.set()
            self.lane.gathering_until = None

    def _finish(self) -> bool:
        record = self.record
        with record.store.transaction():
            spoken_to = record.reload()
            with record.editing():
                run = record.run
                assert run.stopping
                if self.interrupted.is_set() and run.stopping == "failed":
                    run.stopping, run.reason = "interrupted", ""  # Ctrl-C reached a git command first
                elif spoken_to and run.stopping in ("blocked", "awaiting_approval", "failed"):
                    run.stopping, run.reason = None, ""  # it may just have been answered
                    self.stop.clear()
                    return False
                if self.watch and (changed := self.watch.reason_to_stop()):
                    if run.stopping == "completed":
                        run.stopping, run.reason = "blocked", changed
                    elif changed != run.reason:
                        record.warn(changed)
                recovery.finish(record, run.stopping)
                return True

    def _start_all(self) -> bool:
        """Start what can start. Returns whether there is anything to wait for."""
        run = self.record.run
        if run.unapproved and run.epic_id:
            stages.stop(self.record, "awaiting_approval", run.unapproved)
            return True
        for work in self.dispatcher.start_work():
            given = (self.stop, partial(self._acted, work.turn))
            if isinstance(work, Attempt):
                self.threads.plan(
                    partial(self.machines.attempt, work, *given), partial(self._attempted, work)
                )
            else:
                self.threads.plan(partial(self.machines.ask, work, *given), partial(self._answered, work))
        if not self.lane.is_busy:
            self._start_merge()
        return bool(self.threads.under_way or self.dispatcher.waiting or run.stopping)

    def _start_merge(self) -> None:
        record, run, now = self.record, self.record.run, time.monotonic()
        gates = deepcopy(run.gates)
        waiting = [subtask for subtask in record.with_status("merging") if not subtask.changed_tests]
        if not self.prepared.issuperset(gate.command for gate in gates):
            self.lane.begin(now)
            self.threads.plan(partial(self.judge.prepare, run.head, gates), self._prepared)
            return
        if any(gate.is_untried for gate in gates):
            self.lane.begin(now)
            self.threads.plan(partial(self.judge.try_gates, run.head, gates), self._tried)
            return
        if waiting and not self.lane.should_gather(now, record.subtasks, record.turns):
            changes = [Change.of(subtask, run.pattern) for subtask in waiting]
            accepted = list(run.evidence.changed_expectations)
            work = partial(merge, self.site, self.judge, run.head, changes, gates, accepted)
        else:
            return
        self.lane.begin(now)
        self.threads.plan(work, self._merged)

    def _chores(self) -> None:
        record = self.record
        if self._is_due("holds", HOLD_SECONDS / 4):
            for subtask in record.with_status(*ACTIVE):
                hold(record, subtask)
        if self.watch and self._is_due("watch", WATCH_SECONDS) and (changed := self.watch.reason_to_stop()):
            stages.stop(record, "blocked", changed)
        if self._is_due("cells", NEW_CELLS_SECONDS):
            self._new_cells()
        if record.turns and self._is_due("imports", math.inf):  # while the first workers work, not before
            self.threads.plan(partial(import_module, "learning.tools"))
        if self._is_due("flush", FLUSH_SECONDS) and record.turns:
            self.threads.plan(lambda: Store(record.store.repo).close())

    def _new_cells(self) -> bool:
        record, run, before = self.record, self.record.run, len(self.record.subtasks)
        watching = run.pattern.open_list or any(each.outside_needs for each in record.subtasks.values())
        if watching and run.epic_id and not run.unapproved:
            cells.adopt_epic(record)
        return len(record.subtasks) > before

    def _is_due(self, chore: str, every: float) -> bool:
        if due := time.monotonic() >= self.due.get(chore, 0):
            self.due[chore] = time.monotonic() + every
        return due

    def _trouble(self, refusal: Refusal) -> None:
        stages.stop(self.record, "failed", refusal.message)

    def _acted(self, number: int, action: str, usage: Usage) -> None:
        """Called in a worker's thread."""

        def note() -> None:
            self.record.turns[number - 1].action = action[:200]
            self._count(number, usage)
            self.dispatcher.over_budget()

        self.threads.post(note)

    def _count(self, number: int, usage: Usage) -> None:
        turn, agent = self.record.turns[number - 1], self.dispatcher.agents.get(number)
        usage = agent.priced(usage) if agent else usage
        turn.cost_usd = turn.cost_usd if usage.cost_usd is None else usage.cost_usd
        turn.tokens = turn.tokens if usage.tokens is None else usage.tokens

    def _turn_over(self, number: int, job: Job, reply: Reply) -> None:
        self._count(number, reply.usage)
        if agent := self.dispatcher.agents.pop(number, None):
            note_limits(self.record, agent, reply)
        self.record.turns[number - 1].ended = self.record.store.now()
        if reply.ending == "over_budget":
            self.dispatcher.over_budget()
        if reply.ending not in FAULTS:
            job.faults, job.conversation = 0, reply.conversation
        elif job.conversation:  # with its new totals, or the next turn would be billed for this one too
            job.conversation = reply.conversation or job.conversation

    def _attempted(self, attempt: Attempt, result: Result | None) -> None:
        subtask = self.record.subtasks[attempt.cell]
        self._turn_over(attempt.turn, subtask, result.reply if result else Reply("cancelled"))
        if result:
            self.outcomes.after_attempt(subtask, result)
        else:
            put_back(self.record, subtask, "cancelled")

    def _answered(self, question: Question, answer: Answer | None) -> None:
        answer = answer or Answer(Reply("cancelled"))
        inquiry = next(
            each
            for each in self.record.run.inquiries
            if (each.kind, each.subtask) == (question.inquiry.kind, question.inquiry.subtask)
        )
        self._turn_over(question.turn, inquiry, answer.reply)
        self.record.turns[question.turn - 1].ending = answer.reply.ending
        stages.after_inquiry(self.record, inquiry, answer)

    def _prepared(self, gates: list[Gate] | None) -> None:
        self.lane.end(time.monotonic(), one_gate_run=False)
        if gates is not None:
            self.prepared.update(gate.command for gate in gates)
            self.dispatcher.gates_are_ready = True
            self.outcomes.after_merge(Verdict(gates))

    def _tried(self, gates: list[Gate] | None) -> None:
        self._merged(None if gates is None else Verdict(gates))

    def _merged(self, verdict: Verdict | None) -> None:
        self.lane.end(time.monotonic(), one_gate_run=bool(verdict and not verdict.rejection))
        # Ctrl-C also reaches the git commands that a gate's verdict rests on.
        if verdict and not self.interrupted.is_set():
            self.outcomes.after_merge(verdict)
