"""The cell that a run was started for, which stays claimed for as long as the run works.

Other clones see only the cell's status, so it must not be open between two attempts.
"""

import re

from hive.cells.cell import CLOSED, State
from hive.cells.changes import edit, record
from hive.cells.index import load, operations_of
from hive.cells.lookup import select
from hive.cells.replay import CLAIM, COMMENT
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tools import Review, assign, end_ownership, get_cell, hive_comment, owner_of, take_ownership
from swarm.model import result
from swarm.model.lifecycle import OVER
from swarm.model.state import RunState
from swarm.records.sharing import for_hive

_RUN_ID = re.compile(r"r-[0-9a-f]{6}")


def is_made_by_a_run(store: Store, cell: str) -> bool:
    """Such a cell is a step of that run's plan, or a fix, and means little without the run's branch."""
    query = "SELECT json_extract(line, '$.actor') FROM operations WHERE target = ? AND +kind = 'cell.create'"
    return any(_RUN_ID.fullmatch(str(actor)) for (actor,) in store.db.execute(query, (cell,)))


def unclosed_children(store: Store, cell: str) -> list[State]:
    return select(store, f"WHERE parent_id = ? AND stage < {CLOSED}", cell)


def hold(state: RunState, session: Session) -> None:
    """Claim it, or claim it again after a stop."""
    run, store = state.run, session.store
    assert run.cell
    cell = get_cell(store, run.cell)
    if cell["status"] == "in_progress" and cell["assignee"] not in (None, run.claimant):
        step = "Let them finish, or release the claim, then resume."
        raise Refusal("conflict", f"{cell['assignee']} has claimed {run.cell}. {step}")
    if cell["status"] == "in_review" and (other := Review.of(cell).run) not in ("", run.id):
        step = f"To have this run do it instead, first run `swarm hive reopen {run.cell}`."
        raise Refusal("conflict", f"Run {other} has done {run.cell} since, and that is in review. {step}")
    take_ownership(store, [run.cell], run.id)
    if cell["status"] == "open" and run.is_of_backlog:  # if this machine dies, other clones let that lapse
        record(Session(store, run.claimant), CLAIM, run.cell, {"leased": True})
    elif (cell["status"], cell["assignee"]) != ("in_progress", run.claimant):
        assign(session, run.cell, run.claimant, "in_progress")


def run_moved(state: RunState, session: Session) -> None:
    """The run has stopped with the cell unfinished. Under a backlog, an open cell would only start again."""
    run, store = state.run, session.store
    if not run.cell or run.status in ("running", "interrupted", "over_budget"):
        return
    cell = load(store.db, run.cell)
    is_ours = cell and cell["status"] == "in_progress" and cell.get("assignee") == run.claimant
    if not (cell and is_ours) or owner_of(store, run.cell) not in (None, run.id):
        return
    is_free = run.status in OVER and not run.is_of_backlog
    edit(session, cell, {"status": "open" if is_free else "blocked", "assignee": None})
    if run.is_of_backlog:
        end_ownership(store, run.id)  # so that a person can edit, reopen or close the cell
        comment_once(session, run.cell, f"Run {run.id} stopped. {why_stuck(state, is_shared=True)}")


def why_stuck(state: RunState, *, is_shared: bool = False) -> str:
    """What is shared quotes nothing that may hold a finding, and says where to read it instead."""
    run = state.run

    def quoted(text: str, is_private: bool) -> str:
        where = f"See `swarm orchestrate status {run.id}` in the clone that ran it."
        return where if is_shared and is_private else text

    for task in state.tasks.values():
        is_private = task.is_private or task.kind == "question"  # a workflow's question may quote any answer
        if task.question and task.status in ("blocked", "awaiting_approval") and run.status not in OVER:
            return f"It needs a person: {quoted(task.question.text, is_private)}"
        if task.status == "failed" and task.kind == "change" and run.status == "failed":
            said = task.feedback.partition("\n")[0].rstrip(":")  # the rest is output, which stays local
            return f"It failed after {task.attempt_count} attempt(s): {quoted(said, is_private)}"
    if run.status != "completed":
        return run.reason.partition("\n")[0]
    if remaining := result.remaining(state):
        is_private = any(task.is_private and task.report.remaining for task in state.subtasks.values())
        return f"Work remains: {quoted('; '.join(remaining), is_private)}"
    if state.with_status("skipped"):
        return "A person skipped some of its work."
    said = run.answer or " ".join(task.report.summary for task in state.with_status("done"))
    said = quoted(said, any(task.is_private or task.kind == "report" for task in state.tasks.values()))
    return f"Nothing was changed, and nobody has confirmed that none is needed. {said}".strip()


def comment_once(session: Session, cell: str, text: str) -> bool:
    """Returns whether it was new. A restart must not repeat the latest comment."""
    text = for_hive(text, 2000)
    said = [each.data.get("text") for each in operations_of(session.store.db, cell) if each.kind == COMMENT]
    if is_new := said[-1:] != [session.store.secrets.mask(text)]:
        hive_comment(session, cell, text)
    return is_new
