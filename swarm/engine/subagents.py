"""Driving a run whose workers are the host agent's own subagents.

It has no runner. Each of the host's calls takes the run as far as it can go, by the rules of every run.
"""

import threading
from contextlib import closing
from functools import partial
from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.tools import get_cell
from mail.paths import Paths
from swarm.config import load_config
from swarm.engine.coordinator import Coordinator
from swarm.engine.merge_queue.queue import MergeQueue, QueueJob
from swarm.engine.outcomes import Outcomes
from swarm.engine.scheduler import Scheduler
from swarm.executors.base import AttemptResult
from swarm.executors.checkout import open_checkout_context
from swarm.executors.subagents.claims import open_run_of, require_no_runner
from swarm.executors.subagents.progress import load_progress
from swarm.judge.gates import project_gates
from swarm.judge.running import Stopped, run_gates
from swarm.landing import branch
from swarm.model.lifecycle import SETTLED
from swarm.model.run import LONE_CELL, Run, new_run_id
from swarm.model.task import Task
from swarm.model.workflow import Build, Prove, Workflow
from swarm.records import cells
from swarm.records.lookup import run_of
from swarm.records.record import Record
from swarm.routing import Router
from swarm.workspace import commits
from swarm.workspace.context import RunContext, head_or_empty

NO_REASON = "The worker gave no reason."


def run_for(session: Session, cell: dict[str, Any]) -> Record:
    """The cell's run. A cell that is in none gets one of its own, which is not listed."""
    store, repo = session.store, session.store.repo
    require_no_runner(store, cell["id"])
    if cell["parent_id"] and (run := run_of(store, cell["parent_id"])):
        catch_up(Record(store, run))  # the cell may have been added to the run's epic since
    if record := open_run_of(store, cell["id"]):
        return record
    config = load_config(repo)
    epic = get_cell(store, cell["parent_id"]) if cell["parent_id"] else cell
    base = head_or_empty(repo)
    own = Run(
        id=new_run_id(LONE_CELL),
        created=store.now(),
        workflow=Workflow("subagent", steps=[Build(), Prove(rounds=0)], attempts=config.attempts or 3),
        goal=epic["title"],
        description=epic["description"] if cell["parent_id"] else "",
        root=str(repo.root),
        base=base,
        head=base,
        gates=project_gates(repo, config),
        detects_gates=config.gates is None,
        hosted=True,
    )
    with store.transaction():
        record = Record.create(store, own)
        with record.editing():
            cells.adopt_cell(record, cell)
    return record


def start(record: Record, cell: str, worker: str) -> Task:
    """Make sure that this worker has an attempt under way at the cell. Inside a transaction."""
    task = record.tasks[cell]
    if task.status == "failed":
        raise out_of_attempts(task)
    record.wake()
    if task.status == "running" and task.last.worker == worker:
        return task
    if task.attempts and task.last.ending is None:
        record.end(task.last, "cancelled")
    if task.status != "pending":
        record.move(task, "pending")
    record.start(task, worker)
    return task


def out_of_attempts(task: Task) -> Refusal:
    step = f"Stop working on it, and say so. `swarm orchestrate retry {task.id}` allows more."
    return Refusal("gate_failed", f"{task.id} is out of attempts. {step} {task.feedback}")


def deliver(
    record: Record, context: RunContext, cell: str, before: str, result: AttemptResult, stop: threading.Event
) -> None:
    """Screen and judge a subagent's change, which is `result.work.commit` on `before`."""
    coordinator = _coordinator(record)
    with record.editing():
        run, task = record.run, record.tasks[cell]
        record.wake()
        coordinator.begin()
        if commits.changed_files(context.root, before, run.head):  # the person has worked there meanwhile
            run.forget_gates()
        if not record.with_status("merged"):
            run.base = before
        run.head = before
        if task.status == "merging":  # it was screened, and approved if need be, in an earlier call
            task.last.work.commit = result.work.commit
        else:
            coordinator.take_result(task.last, result)
    _run_gates(coordinator, context, stop, cell)
    branch.keep_head(record)


def resume(record: Record, stop: threading.Event) -> None:
    """Do what a reopened run can do without a subagent, which is to try its gates."""
    if record.run.status != "running":
        return
    coordinator = _coordinator(record)
    with record.editing():
        coordinator.begin()
        if record.run.unapproved:
            coordinator.advance()
            record.finish()
            return
    with open_checkout_context(record.store) as context:
        _run_gates(coordinator, context, stop)


def catch_up(record: Record) -> None:
    """Take in what was done to the cells behind the run's back, and end the run if nothing is left to do."""
    if not record.run.hosted or record.run.unapproved or record.run.status in ("completed", "cancelled"):
        return
    coordinator = _coordinator(record)
    with record.editing():
        run, before = record.run, [task.status for task in record.tasks.values()]
        if run.epic_id:
            cells.adopt_epic(record)
        for task in record.subtasks.values():
            if task.status not in SETTLED and not cells.skip_if_closed(record, task):
                _follow_cell(record, task)
        if before != [task.status for task in record.tasks.values()]:
            record.wake()
        while run.status == "running" and not run.stopping and _is_idle(record):
            coordinator.advance()
        record.finish()


def ready(record: Record) -> list[Task]:
    """The subtasks that a subagent could start on now."""
    scheduler = Scheduler(Paths(record.repo).overlap)
    return [task for task, _ in scheduler.startable(record)]


def _run_gates(
    coordinator: Coordinator, context: RunContext, stop: threading.Event, cell: str | None = None
) -> None:
    """Try the gates, merge the cell's change if it waits for that, and try those that the end adds."""
    record = coordinator.record
    with record.editing():
        for task in record.with_status("merging"):  # only its own subagent's call may merge it
            task.last.position = None
    with closing(MergeQueue(coordinator, context, partial(run_gates, context), stop)) as merge_queue:
        while record.run.status == "running":
            if all(task.id != cell for task in record.with_status("merging")):
                catch_up(record)
            jobs = list(merge_queue.jobs(lambda task: task.id == cell))
            if not jobs or record.run.status != "running":
                return
            for job in jobs:
                _do(record, merge_queue, job)


def _do(record: Record, merge_queue: MergeQueue, job: QueueJob) -> None:
    try:
        for verdict in job.work():
            with record.editing():
                if record.run.status == "running":  # a person may have stepped in
                    job.take(verdict)
                    merge_queue.stop_if_unfit()
                    record.finish()
    except Stopped:
        raise Refusal("unavailable", "The call was cancelled before the gates ended. Call again.") from None
    job.end()


def _follow_cell(record: Record, task: Task) -> None:
    """Anyone may claim or release a cell with the hive's own tools."""
    cell = get_cell(record.store, task.id)
    had_no_worker = task.status == "pending" and (not task.attempts or task.last.ending == "cancelled")
    if task.status == "running" and cell["status"] == "open":
        record.put_back(task.last, "cancelled")
    elif had_no_worker and cell["status"] != "open" and cell["assignee"]:
        attempt = record.start(task, cell["assignee"])
        if cell["status"] == "blocked":
            Outcomes(record).asked(attempt, load_progress(record.store, task.id).message or NO_REASON)


def _coordinator(record: Record) -> Coordinator:
    config = load_config(record.repo)
    return Coordinator(record, config, Router(config))


def _is_idle(record: Record) -> bool:
    run = record.run
    awaits_last_gates = run.proved == run.head and any(gate.is_untried for gate in run.gates)
    return not (record.with_status("running", "merging") or ready(record) or awaits_last_gates)
