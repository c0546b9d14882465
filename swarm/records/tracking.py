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
from mail.tools import reserve_exactly, retire, swarmmail_release
from swarm.model import events, result
from swarm.model.lifecycle import ACTIVE, DELIVERED, OVER, SETTLED, TaskStatus
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.records import in_review, own_cell, teaching
from swarm.records.sharing import close_finished, for_hive, is_closed, is_delivered

HOLD_SECONDS = 120  # renewed while the runner lives, so a dead runner's holds lapse
_CELL_STATUS = dict.fromkeys(["pending", *SETTLED], "open") | dict.fromkeys(ACTIVE, "in_progress")


def follow(state: RunState, session: Session, event: events.Event) -> None:
    match event:
        case events.RunMoved():
            _run_moved(state, session)
            own_cell.run_moved(state, session)
        case events.TaskMoved() if (task := state.tasks[event.task]).kind == "change":
            _subtask_moved(state, session, task, event.before)
        case events.TaskMoved(before="running") if (task := state.tasks[event.task]).kind == "draft":
            retire(session.store, task.last.worker)  # what it reserved would hold up the one that merges
        case events.Landed():
            _deliver_all(state, session)  # a cancelled run's cells were reopened
            in_review.close(state, session, event.where, event.commit)
        case events.PullRequestOpened() if pull_request := state.run.pull_request:
            _deliver_all(state, session)
            in_review.describe_result(state, session, pull_request.url, pull_request.onto)
        case events.Rejected():
            in_review.give_up(state, session, event.reason)
    teaching.follow(state, session, event)


def hold(session: Session, task: Task, worker: str | None = None) -> str:
    """Reserve its files for its worker, or renew that. Returns why not, if someone else has one of them."""
    holder = _as(session, worker or task.last.worker)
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
    if run.status == "completed" or (run.status == "running" and not run.hosted):
        _deliver_all(state, session)  # the verifier may have settled one since, or a cancel reopened it
    if run.status == "cancelled":
        in_review.give_up(state, session, f"Run {run.id} was cancelled.")
    elif run.status == "completed" and run.given_up:  # its pull request was closed during a revision
        in_review.give_up(state, session, run.given_up)
    if run.status == "running":
        if not (run.pull_request and run.pull_request.state == "closed"):  # a resume does not undo that
            run.given_up = ""
    else:
        in_review.describe_result(state, session)
        retire(store, run.id)
    if run.status in OVER:
        for task in state.subtasks.values():
            is_ours = task.id != run.cell and owner_of(store, task.id) == run.id
            if is_ours and not is_delivered(store, task.id):
                assign(session, task.id, None, "open")
            elif run.hosted and run.status == "cancelled" and task.attempts and task.status != "merged":
                _release_claim(session, task)
        end_ownership(store, run.id)


def _deliver_all(state: RunState, session: Session) -> None:
    run = state.run
    for task in state.with_status(*DELIVERED):
        if not is_delivered(session.store, task.id):
            _deliver(state, session, task)
    if run.status == "completed" and run.epic_id:
        if run.hosted:
            close_finished(session, run.epic_id, f"Run {run.id} completed.")
        else:
            in_review.submit_parents(state, session, run.epic_id)


def _subtask_moved(state: RunState, session: Session, task: Task, before: TaskStatus) -> None:
    if state.run.hosted:
        _follow_subagent(session, task)
        if task.status == "skipped":
            _stop_waiting_for(state, session, task.id)
    else:
        if before == "running":
            retire(session.store, task.last.worker)
        if task.id != state.run.cell:
            _move_cell(session, task)
    if task.status in DELIVERED:
        _hand_off(state, session, task)
        _deliver(state, session, task)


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
    if notes and not task.is_private:
        hive_handoff(_as(session, task.last.worker) if state.run.hosted else session, task.id, **notes)


def _deliver(state: RunState, session: Session, task: Task) -> None:
    """Put its cell in review, unless part of it remains or nobody has confirmed that it needed no change.

    A subagent's work is in the checkout already, so its cell closes.
    """
    run = state.run
    is_unconfirmed = task.status == "done" and not run.hosted and task in result.unconfirmed(state)
    if not task.attempts or is_unconfirmed or (task.report.remaining and result.remaining(state, task)):
        return
    if task.id == run.cell and run.status != "completed":  # reviewers have yet to read it
        return
    summary = "" if task.is_private else for_hive(task.report.summary).strip()
    if run.hosted:
        hive_close(_as(session, task.last.worker), task.id, summary)
        _release_files(session, task)
    elif task.status == "merged":
        in_review.submit(state, session, task.id, summary, task.last.merged_as or "")
    else:
        in_review.submit(state, session, task.id, f"Its worker saw nothing to change. {summary}".strip())


def _as(session: Session, worker: str) -> Session:
    return Session(session.store, worker, fixed=True)
