"""A subtask's changes of status, with its cell, holds and attempt kept in step. Inside a transaction."""

from hive.errors import Refusal
from hive.tools import assign
from mail.tools import release_exactly, reserve_exactly, retire
from swarm.agents import FAULTS
from swarm.engine.scheduler import held_by
from swarm.runs.cells import for_hive
from swarm.runs.record import Record
from swarm.runs.state import Subtask, SubtaskStatus

HOLD_SECONDS = 120  # renewed while the runner lives, so a dead runner's holds lapse

# Endings that say nothing about the worker's skill.
NO_EVIDENCE = (*FAULTS, "cancelled", "blocked", "steered", "nudged", "declined", "lost")
_CELL_STATUS = {"pending": "open", "skipped": "open", "merging": "in_progress", "running": "in_progress"}


def move(record: Record, subtask: Subtask, status: SubtaskStatus) -> None:
    """Change a subtask's status, and keep its cell and its reservations in step."""
    if subtask.status == "running" and subtask.worker:
        retire(record.store, subtask.worker)
    if subtask.status == "merging" and held_by(subtask):
        release_exactly(record.session, held_by(subtask))
    subtask.status = status
    if status == "merging":
        hold(record, subtask)
    # A command starts afresh anywhere. An agent's conversation belongs to its folder.
    if status in ("merged", "failed", "skipped") or (
        subtask.run and status in ("pending", "merging") and not subtask.by_hand
    ):
        subtask.worktree = subtask.conversation = None
    if status != "merged":
        cell_status = _CELL_STATUS.get(status, "blocked")
        assign(
            record.session, subtask.id, subtask.worker if cell_status == "in_progress" else None, cell_status
        )


def hold(record: Record, subtask: Subtask) -> str:
    """Reserve its files, or renew that: for its worker, or for the run once the worker is free to go.

    Returns why not, if someone outside the run has one of them.
    """
    holder = record.session if subtask.status == "merging" else record.session_of(subtask.worker)
    try:
        if held_by(subtask):
            reserve_exactly(holder, held_by(subtask), HOLD_SECONDS, f"subtask {subtask.id}")
    except Refusal as refusal:
        if refusal.code != "conflict":
            raise
        return refusal.message
    return ""


def end_attempt(record: Record, subtask: Subtask, ending: str, conflicts: tuple[str, ...] = ()) -> None:
    from learning.tools import AttemptOutcome, record_attempt

    turn = record.turns_of(subtask.id)[-1]
    if turn.ending:
        return
    turn.ending, turn.ended = ending, turn.ended or record.store.now()
    outcome = AttemptOutcome(
        run=record.run.id,
        cell=subtask.id,
        number=turn.number,
        task=record.run.goal,
        ending=ending,
        success=ending == "merged",
        evidence=turn.agent is not None and ending not in NO_EVIDENCE,
        seconds=max(turn.ended - turn.started, 0),
        tier=turn.tier,
        model=turn.agent,
        cost_usd=turn.cost_usd,
        tokens=turn.tokens,
        conflicts=[for_hive(path) for path in conflicts],
    )
    record_attempt(record.session, outcome)


def put_back(record: Record, subtask: Subtask, ending: str) -> None:
    """The attempt ended through no fault of its own, so it does not count."""
    end_attempt(record, subtask, ending)
    subtask.attempts -= 1
    move(record, subtask, "pending")
