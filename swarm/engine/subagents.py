"""Driving a run whose workers are the host agent's own subagents.

It has no runner. Each of the host's calls takes the run as far as it can go, by the rules of every run.
"""

import hashlib
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from hive.errors import Refusal
from hive.locks import locked
from hive.session import Session
from hive.store import Store
from hive.tools import get_cell
from swarm.config import Config, load_config
from swarm.engine import branch
from swarm.engine.coordinator import Coordinator
from swarm.engine.gatekeeper import Gatekeeper
from swarm.engine.scheduler import Scheduler
from swarm.executors.base import Result
from swarm.executors.subagents.progress import require_no_runner
from swarm.judge.gates import project_gates
from swarm.judge.running import run_gates
from swarm.model.lifecycle import SETTLED
from swarm.model.run import Run
from swarm.model.task import Task
from swarm.model.workflow import Build, Prove, Workflow
from swarm.records import cells
from swarm.records.lookup import run_of
from swarm.records.record import Record
from swarm.records.sharing import is_closed
from swarm.routing import Router
from swarm.workspace import commits
from swarm.workspace.linked_worktrees import move_into_workspaces
from swarm.workspace.saving import put_away
from swarm.workspace.site import Site, open_site, require_usable_git, stand_in_identity


def open_run_of(store: Store, cell: str) -> Record | None:
    """The run of subagents that has this cell still to do. One that was never approved has no say."""
    record = Record(store, run) if (run := run_of(store, cell)) else None
    if record is None or not record.run.hosted or record.run.unapproved or record.run.status == "completed":
        return None
    return record if cell in record.tasks and record.tasks[cell].status not in SETTLED else None


def run_for(session: Session, cell: dict[str, Any]) -> Record:
    """The cell's run. A cell that is in none gets one of its own, which is not listed."""
    store, repo = session.store, session.store.repo
    require_no_runner(store, cell["id"])
    if cell["parent_id"] and (run := run_of(store, cell["parent_id"])):
        catch_up(Record(store, run))  # the cell may have been added to the run's epic since
    if record := open_run_of(store, cell["id"]):
        if record.run.status == "cancelled":
            raise Refusal(
                "conflict", f"Run {record.run.id} was cancelled. Stop working on it, or use swarm_resume."
            )
        return record
    config = load_config(repo)
    epic = get_cell(store, cell["parent_id"]) if cell["parent_id"] else cell
    base = commits.resolve(repo.root, "HEAD") or commits.empty_commit(repo.root, stand_in_identity(repo))
    own = Run(
        id=f"s-{secrets.token_hex(3)}",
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
    if record.run.status != "running":
        record.reopen()
    if task.status == "running" and task.last.worker == worker:
        return task
    if task.status == "failed":  # the host has decided to try again
        task.extra_attempts += record.run.workflow.attempts
    if task.attempts and task.last.ending is None:
        record.end(task.last, "cancelled")
    if task.status != "pending":
        record.move(task, "pending")
    record.start(task, worker)
    return task


def catch_up(record: Record, coordinator: Coordinator | None = None) -> None:
    """Take in what was done to the cells behind the run's back, and end the run if nothing is left to do."""
    if not record.run.hosted or record.run.unapproved or record.run.status in ("completed", "cancelled"):
        return
    coordinator = coordinator or _coordinator(record, load_config(record.repo))
    with record.editing():
        run, before = record.run, [task.status for task in record.tasks.values()]
        if run.epic_id:
            cells.adopt_epic(record)
        for task in record.subtasks.values():
            if task.status not in SETTLED and is_closed(record.store, task.id):
                record.skip(task)
                record.warn(f"{task.id} was closed without swarm_complete, so nothing has checked it.")
            elif task.status == "running" and get_cell(record.store, task.id)["status"] == "open":
                record.put_back(task.last, "cancelled")  # its claim was released, or has lapsed
        if run.status != "running" and before != [task.status for task in record.tasks.values()]:
            record.reopen()
        while run.status == "running" and not run.stopping and _is_idle(record):
            coordinator.advance()
        record.finish()


def ready(record: Record) -> list[Task]:
    """The subtasks that a subagent could start on now."""
    return list(Scheduler(lambda *_: False).startable(record.subtasks, record.run.batch))


def deliver(
    record: Record, site: Site, config: Config, task: Task, before: str, result: Result, stop: threading.Event
) -> None:
    """Screen and judge a subagent's change, which is `result.work.commit` on `before`."""
    coordinator, cell = _coordinator(record, config), task.id
    with record.editing():
        run, task = record.run, record.tasks[cell]
        if not _is_same_tree(site, before, run.head):  # the person has worked in the checkout meanwhile
            for gate in run.gates:
                gate.forget()
        run.base, run.head = run.base if record.with_status("merged") else before, before
        if task.status == "merging":  # a person has approved exactly this
            task.last.work.commit = result.work.commit
        else:
            coordinator.take_result(task.last, result)
    gatekeeper = Gatekeeper(coordinator, site, partial(run_gates, site, stop))
    while record.run.status == "running":
        task = record.tasks[cell]
        job = gatekeeper.trial() or (gatekeeper.merging([task]) if task.status == "merging" else None)
        if job is not None:
            verdict = job()
            with record.editing():
                if record.run.status == "running" and record.tasks[cell].status == task.status:
                    gatekeeper.take_verdict(verdict)
                    gatekeeper.stop_if_unfit()
                    record.finish()
        else:
            catch_up(record, coordinator)
            if not gatekeeper.trial():
                break
    branch.keep_head(record)


@contextmanager
def open_checkout_site(store: Store) -> Iterator[tuple[Site, Config]]:
    """This checkout's place to run gates, for one caller at a time."""
    repo = store.repo
    require_usable_git(repo)
    config, name = load_config(repo), f"hosted-{hashlib.sha256(os.fsencode(repo.root)).hexdigest()[:8]}"
    with locked(repo.state_dir / f"{name}.lock"), open_site(repo, name, config) as site:
        move_into_workspaces(site)
        try:
            yield site, config
        finally:
            put_away(site, set())


def _coordinator(record: Record, config: Config) -> Coordinator:
    return Coordinator(record, config, Router(config))


def _is_idle(record: Record) -> bool:
    has_untried_gates = record.run.proved == record.run.head and any(
        gate.is_untried for gate in record.run.gates
    )
    return not (record.with_status("running", "merging") or ready(record) or has_untried_gates)


def _is_same_tree(site: Site, one: str, other: str) -> bool:
    return not commits.changed_files(site.root, one, other)
