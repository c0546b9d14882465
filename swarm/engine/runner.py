"""The main loop.

Attempts and gates run in threads and report back through one queue. The loop alone touches the run's record:
each step takes in what has happened and decides what starts next, in one transaction.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module

from hive.errors import Refusal
from hive.store import Store
from mail.tools import retire
from swarm.agents import Reply, Usage
from swarm.config import Config, load_config
from swarm.engine import overlap, recovery, stragglers
from swarm.engine.coordinator import Coordinator
from swarm.engine.dispatch import Dispatcher
from swarm.engine.jobs import AttemptTools, work_for
from swarm.engine.merge_queue.queue import MergeQueue
from swarm.engine.scheduler import widest
from swarm.engine.threads import Threads
from swarm.engine.timetable import Timetable
from swarm.executors.base import Assignment, AttemptResult, Executor
from swarm.executors.local import LocalExecutor
from swarm.gateway.server import open_gateway
from swarm.judge.slots import LinkedStop
from swarm.landing import branch
from swarm.landing.landing import land_when_done
from swarm.model.workflow import Prove
from swarm.records import cells
from swarm.records.liveness import sole_runner
from swarm.records.record import Record
from swarm.records.tracking import HOLD_SECONDS
from swarm.routing import Router
from swarm.sandbox.unconfined import RepositoryWatch, unconfined_warning
from swarm.workspace.context import RunContext, open_context
from swarm.workspace.saving import put_away

TICK_SECONDS = 0.2  # how soon it sees a person's command
CHORE_SECONDS = 1.0
FLUSH_SECONDS = 1.5
SPARE_THREADS = 16  # for the merge queue, reviewers and chores


def drive(store: Store, run_id: str, interrupted: threading.Event | None = None) -> Record:
    """Drive a new or reopened run until it ends or needs a person.

    Setting `interrupted` stops it in good order. A run that was cancelled meanwhile stays so, and
    a completed one is only tidied up.
    """
    record, interrupted = Record(store, run_id), interrupted or threading.Event()
    with sole_runner(record), recovery.noting_failure(record):
        record.reload()
        if record.run.status not in ("running", "completed"):
            return record
        config = load_config(record.repo)
        with open_context(record.repo, run_id, config) as context:
            recovery.take_over(record, context)
            if record.run.status == "completed":
                branch.catch_up(record)
            else:
                with _open_executor(record, context, config) as executor:
                    Runner(record, context, executor, config, interrupted).run()
            put_away(context, record.workspaces)
        land_when_done(record, interrupted)
    return record


@contextmanager
def _open_executor(record: Record, context: RunContext, config: Config) -> Iterator[Executor]:
    if record.run.cluster is None:
        with open_gateway(context) as gateway:
            yield LocalExecutor(context, gateway)
    else:
        from swarm.cluster.opening import open_cluster

        with open_cluster(record, context, record.run.cluster, config) as cluster:
            yield cluster


class Runner:
    def __init__(
        self,
        record: Record,
        context: RunContext,
        executor: Executor,
        config: Config,
        interrupted: threading.Event,
    ) -> None:
        self.record = record
        self.context = context
        self.executor = executor
        self.interrupted = interrupted
        self.stop = threading.Event()
        self.coordinator = Coordinator(record, config, Router(config, record.run.agent, executor.has))
        self.dispatcher = Dispatcher(self.coordinator)
        self.threads = Threads(2 * record.run.workflow.workers + SPARE_THREADS, self._trouble)
        self.merge_queue = MergeQueue(
            self.coordinator, context, executor.check, self.stop, executor.machines, self.threads.post
        )
        self.stops: dict[int, threading.Event] = {}  # by attempt, while it runs
        self.results: dict[int, AttemptResult] = {}  # by attempt, until it is taken in
        is_confined = context.sandbox.backend or record.run.cluster
        watched = (context.checkout, record.repo.state_dir, context.local_files)
        self.watch = None if is_confined else RepositoryWatch(*watched)
        self.published: str | None = None  # where it last put the branch
        self.timetable = Timetable(record.now)

    def run(self) -> None:
        record = self.record
        with record.editing():
            self.coordinator.begin()
            if self.watch:
                record.warn(unconfined_warning(self.context.sandbox))
        try:
            while True:
                with record.editing():
                    self._step()
                self.threads.start()  # only now that the step is stored may the world see it
                ending = record.run.stopping and not self.threads.under_way
                if record.run.epic_id and (ending or self.published != record.run.head):
                    branch.publish(record, self.published)
                    self.published = record.run.head
                if not ending:
                    self.threads.wait(self._pause())
                elif self._finish():  # last, so that whoever sees the status finds the branch in place
                    return
        finally:
            self.stop.set()
            self.threads.join()
            self.merge_queue.close()

    def _pause(self) -> float:
        until = self.merge_queue.gathering_until
        return min(max(until - self.record.now(), 0), TICK_SECONDS) if until else TICK_SECONDS

    def _step(self) -> None:
        record, run = self.record, self.record.run
        if self.interrupted.is_set():
            record.stop("interrupted")
        if not run.stopping and self.timetable.is_due("holds", HOLD_SECONDS / 4):
            for task in record.with_status("running"):
                self.dispatcher.reserve_files(task)
        self.threads.take_in()
        self._take_results()
        overlap.settle(record)
        for number, stop in self.stops.items():
            if record.attempt(number).ending:  # nobody waits for it any more
                stop.set()
        self.merge_queue.stop_if_unfit()
        if not run.stopping:
            self._chores()
        while not run.stopping and not self._start_all():
            if not self._new_cells():
                self.coordinator.advance()
                self._take_results()  # a spare that waited behind a stranded change is dropped with it
        if run.stopping:
            self.stop.set()
            self.merge_queue.pause()

    def _finish(self) -> bool:
        record = self.record
        with record.store.transaction():
            was_edited = record.reload()
            with record.editing():
                run = record.run
                if self.interrupted.is_set() and run.stopping == "failed":
                    run.stopping, run.reason = "interrupted", ""  # Ctrl-C reached a git command first
                elif was_edited and run.stopping in ("blocked", "awaiting_approval", "failed"):
                    run.stopping, run.reason = None, ""  # it may just have been answered
                    self.stop.clear()
                    return False
                if self.watch and (changed := self.watch.reason_to_stop()):
                    if run.stopping == "completed":
                        run.stopping, run.reason = "blocked", changed
                    elif changed != run.reason:
                        record.warn(changed)
                if self.watch and (edited := self.watch.edited_files()):
                    record.warn(edited)
                record.finish()
                return True

    def _start_all(self) -> bool:
        """Start what can start. Returns whether there is anything to wait for."""
        run = self.record.run
        if run.awaits_plan_approval:  # not even its gates may run
            self.merge_queue.pause()
            return bool(self.threads.under_way)
        overlap.begin_early(self.record)
        if run.stopping:
            return True
        overlap.read_early(self.record)
        if run.workflow.find(Prove) and overlap.awaits_last_gates(self.record):
            self.coordinator.complete_gates()
        for assignment in self.dispatcher.start_work(may_spend=self.merge_queue.is_ready):
            self._start_attempt(assignment)
        for job in self.merge_queue.jobs(self.dispatcher.may_merge):
            self.threads.plan_stream(job.work, partial(self._unless_interrupted, job.take), job.end)
        self._make_workspaces_ahead()
        return bool(self.threads.under_way or self.dispatcher.waiting or run.stopping)

    def _start_attempt(self, assignment: Assignment) -> None:
        acted = partial(self._acted, assignment.attempt)
        stop = self.stops[assignment.attempt] = LinkedStop(self.stop)
        attempt = partial(self.executor.attempt, stop=stop, on_action=acted)
        tools = AttemptTools(self.context, attempt, self.merge_queue.judge, self.merge_queue.slots)
        work = work_for(self.record, assignment, tools)
        self.threads.plan(work, partial(self._attempted, assignment.attempt))

    def _make_workspaces_ahead(self) -> None:
        """While a planner or the first workers work. It is looked at again whenever the run gains tasks."""
        record = self.record
        if self.threads.under_way and self.timetable.is_due(f"workspaces for {len(record.tasks)}", math.inf):
            wanted = range(1, widest(record) + 1)
            self.threads.plan(partial(self.executor.make_ahead, wanted, record.run.head, self.stop))

    def _chores(self) -> None:
        record = self.record
        if self.timetable.is_due("looking", CHORE_SECONDS):
            record.run.last_seen = record.now()
            self._new_cells()
            if self.watch and (changed := self.watch.reason_to_stop()):
                record.stop("blocked", changed)
        # This slow import waits until the first workers are at work.
        are_at_work = record.attempts and record.now() > record.attempts[0].started + TICK_SECONDS
        if are_at_work and self.timetable.is_due("imports", math.inf):
            self.threads.plan(partial(import_module, "learning.tools"))
        # Closing a store commits the hive's pending operations to git.
        if self.timetable.is_due("flush", FLUSH_SECONDS) and record.attempts:
            self.threads.plan(lambda: Store(record.store.repo).close())

    def _new_cells(self) -> bool:
        record, run, before = self.record, self.record.run, len(self.record.tasks)
        is_watching = run.workflow.build.open_list or any(
            task.outside_needs for task in record.tasks.values()
        )
        if is_watching and run.epic_id and not run.unapproved:
            cells.adopt_epic(record)
        return len(record.tasks) > before

    def _trouble(self, refusal: Refusal) -> None:
        self.record.stop("failed", refusal.message)

    def _acted(self, number: int, action: str, usage: Usage) -> None:
        """Called in a worker's thread."""

        def note() -> None:
            attempt = self.record.attempt(number)
            attempt.action = action[:200]
            self.dispatcher.count(attempt, usage)
            self.dispatcher.stop_if_over_budget()

        self.threads.post(note)

    def _attempted(self, number: int, result: AttemptResult | None) -> None:
        attempt = self.record.attempt(number)
        result = result or AttemptResult(
            reply=Reply("cancelled", conversation=attempt.conversation), work=attempt.work
        )
        self.dispatcher.count_turn(attempt, result.reply)
        del self.stops[number]
        self.results[number] = result
        self._take_results()

    def _take_results(self) -> None:
        """The result of a spare or an early retry waits here while its task's other change is judged."""
        stragglers.settle(self.record)
        for number, result in list(self.results.items()):
            attempt = self.record.attempt(number)
            if self.record.tasks[attempt.task].suspect and not attempt.ending:
                continue
            if attempt.is_spare and not attempt.ending:
                is_done = result.reply.ending == "finished" and result.report.status == "done"
                stragglers.spare_ended(self.record, attempt, has_delivered=is_done and not result.problem)
            if attempt.ending or not attempt.is_spare:
                del self.results[number], self.dispatcher.under_way[number]
                if not attempt.ending:
                    self.coordinator.take_result(attempt, result)
                elif all(each.worker != attempt.worker for each in self.dispatcher.under_way.values()):
                    retire(self.record.store, attempt.worker)  # it may have reserved more since it was ended

    def _unless_interrupted(self, take: Callable[[object], None], verdict: object) -> None:
        """Ctrl-C also reaches the git commands that a gate's verdict rests on."""
        if not self.interrupted.is_set():
            take(verdict)
