"""Keeping cells, reservations and learning in step with a run's events, in the same transaction."""

from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.tools import (
    assign,
    claims_of,
    end_ownership,
    get_cell,
    hive_close,
    hive_handoff,
    hive_unlink,
    hive_update,
    owner_of,
)
from mail.tools import pass_on, release_exactly, reserve_exactly, retire, swarmmail_release
from swarm.model import events, result
from swarm.model.lifecycle import ACTIVE, DELIVERED, OVER, SETTLED, TaskStatus
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.records import own_cell, teaching
from swarm.records.sharing import close_finished, for_hive, is_closed

HOLD_SECONDS = 120  # renewed while the runner lives, so a dead runner's holds lapse
_CELL_STATUS = dict.fromkeys(["pending", *SETTLED], "open") | dict.fromkeys(ACTIVE, "in_progress")


def follow(state: RunState, session: Session, event: events.Event) -> None:
    match event:
        case events.RunMoved():
            _run_moved(state, session)
            own_cell.run_moved(state, session)
        case events.TaskMoved() if (task := state.tasks[event.task]).kind == "change":
            _subtask_moved(state, session, task, event.before)
    teaching.follow(state, session, event)


def hold(session: Session, task: Task, worker: str | None = None) -> str:
    """Reserve its files, or renew that: for its worker, or for the run once the worker is free to go.

    Returns why not, if someone outside the run has one of them.
    """
    holder = session if task.status == "merging" else _as(session, worker or task.last.worker)
    try:
        if task.held:
            reserve_exactly(holder, task.held, HOLD_SECONDS, f"subtask {task.id}")
    except Refusal as refusal:
        if refusal.code != "conflict":
            raise
        return refusal.message
    return ""


def _run_moved(state: RunState, session: Session) -> None:
    run, store = state.run, session.store
    if run.status == "completed" and run.epic_id:
        for task in state.with_status(*DELIVERED):  # the verifier may have settled it since
            if not is_closed(store, task.id):
                _close(state, session, task)
        close_finished(
            session, run.epic_id, f"Run {run.id} completed{'' if run.hosted else f' on {run.branch}'}."
        )
    if run.status != "running":
        retire(store, run.id)
    if run.status in OVER:
        for task in state.subtasks.values():
            if task.id != run.cell and owner_of(store, task.id) == run.id and not is_closed(store, task.id):
                assign(session, task.id, None, "open")
            elif run.hosted and run.status == "cancelled" and task.attempts and task.status != "merged":
                _release_claim(session, task)
        end_ownership(store, run.id)


def _subtask_moved(state: RunState, session: Session, task: Task, before: TaskStatus) -> None:
    if state.run.hosted:
        _follow_subagent(session, task)
        if task.status == "skipped":
            _stop_waiting_for(state, session, task.id)
    else:
        _follow_worker(session, task, before)
        if task.id != state.run.cell:
            _move_cell(session, task)
    if task.status in DELIVERED:
        _hand_off(state, session, task)
        if task.id != state.run.cell:  # which reviewers have yet to read
            _close(state, session, task)


def _follow_worker(session: Session, task: Task, before: TaskStatus) -> None:
    if before == "running":
        if task.status == "merging":
            pass_on(session, task.last.worker, task.held)
        retire(session.store, task.last.worker)
    if before == "merging" and task.held:
        release_exactly(session, task.held)
    if task.status == "merging":
        hold(session, task)


def _move_cell(session: Session, task: Task) -> None:
    if owner_of(session.store, task.id) == session.name and (
        task.status != "merged" or task.report.remaining
    ):
        status = _CELL_STATUS.get(task.status, "blocked")
        assign(session, task.id, task.last.worker if status == "in_progress" else None, status)


def _follow_subagent(session: Session, task: Task) -> None:
    """A subagent has claimed its cell itself, and keeps it from one attempt to the next."""
    if task.status in ("failed", "skipped"):
        _release_claim(session, task)
    elif task.status in ("blocked", "pending") and (cell := _claimed_cell(session, task)):
        is_blocked = task.status == "blocked"
        if is_blocked != (cell["status"] == "blocked"):
            hive_update(
                _as(session, cell["assignee"]), task.id, status="blocked" if is_blocked else "in_progress"
            )


def _stop_waiting_for(state: RunState, session: Session, skipped: str) -> None:
    """Its cell stays open, and a subagent cannot claim a cell that waits for an open one."""
    if not is_closed(session.store, skipped):
        for task in state.with_status("pending"):
            if (
                not is_closed(session.store, task.id)
                and skipped in get_cell(session.store, task.id)["depends_on"]
            ):
                hive_unlink(session, task.id, skipped, "blocks")


def _claimed_cell(session: Session, task: Task) -> dict[str, Any] | None:
    """Its cell, if its last worker still has that."""
    if not task.attempts or is_closed(session.store, task.id):
        return None
    cell = get_cell(session.store, task.id)
    return cell if cell["assignee"] == task.last.worker and cell["status"] != "open" else None


def _release_claim(session: Session, task: Task) -> None:
    if _claimed_cell(session, task):
        hive_update(_as(session, task.last.worker), task.id, status="open")
        _release_files(session, task)


def _release_files(session: Session, task: Task) -> None:
    worker = _as(session, task.last.worker)
    if not claims_of(session.store, worker.name):
        swarmmail_release(worker)
    elif task.brief.files:
        swarmmail_release(worker, task.brief.files)


def _hand_off(state: RunState, session: Session, task: Task) -> None:
    """What a worker says about a finding that it leaves as it is could give away a security hole."""
    notes = {key: list(map(for_hive, lines)) for key, lines in task.report.handoff.items()}
    if notes and not task.answers_a_review:
        hive_handoff(_as(session, task.last.worker) if state.run.hosted else session, task.id, **notes)


def _close(state: RunState, session: Session, task: Task) -> None:
    """Unless part of it remains, or nobody has confirmed that it needed no change."""
    run = state.run
    is_unconfirmed = task.status == "done" and not run.hosted and task in result.unconfirmed(state)
    if not task.attempts or is_unconfirmed or (task.report.remaining and result.remaining(state, task)):
        return
    closer = _as(session, task.last.worker) if run.hosted else session
    summary = "" if task.answers_a_review else task.report.summary
    if run.hosted:
        how = ""
    elif task.status == "merged":
        how = f"Merged into {run.branch} as {str(task.last.merged_as)[:10]}. "
    else:
        how = "Its worker saw nothing to change. "
    hive_close(closer, task.id, for_hive(how + summary).strip())
    if run.hosted:
        _release_files(session, task)


def _as(session: Session, worker: str) -> Session:
    return Session(session.store, worker, fixed=True)
