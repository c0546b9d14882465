"""A run's cells from the moment that their work merges until its code lands, or is given up."""

from collections.abc import Iterator
from typing import Any

from hive.cells import index
from hive.cells.landing.history import with_change
from hive.session import Session
from hive.tools import CodeInReview, children_of, close_landed, hive_close, owner_of, put_in_review, reopen
from swarm.model.state import RunState
from swarm.records.sharing import is_delivered


def submit(state: RunState, session: Session, id: str, summary: str, commit: str = "") -> None:
    """Put a cell in review. If the run has changed nothing, there is nothing to wait for, and it closes."""
    run = state.run
    if not _is_ours_to_submit(state, session, id):
        return
    if run.head == run.base:
        hive_close(session, id, summary)
        return
    onto = "" if (run.base_branch or "").startswith("swarm/") else run.base_branch or ""
    review = CodeInReview(run.id, run.branch, onto, run.base, run.head, commit, summary=summary)
    put_in_review(session, id, review)


def _is_ours_to_submit(state: RunState, session: Session, id: str) -> bool:
    """While the run was stopped, someone else may have taken the cell."""
    cell, owner = index.load(session.store.db, id), owner_of(session.store, id)
    if cell is None or cell["status"] in ("closed", "in_review"):
        return False
    return owner == state.run.id or (owner is None and cell["status"] == "open")


def submit_parents(state: RunState, session: Session, parent: str) -> bool:
    """Submit the epic, and those inside it, if all their work is in review or closed."""
    store = session.store
    children = children_of(store, parent)
    done = [
        is_delivered(store, cell["id"]) or submit_parents(state, session, cell["id"]) for cell in children
    ]
    if children and all(done) and parent not in state.tasks:  # a subtask's own work must be done too
        submit(state, session, parent, f"Run {state.run.id} completed.")
    return bool(children) and all(done)


def cells_of(state: RunState, session: Session) -> Iterator[tuple[dict[str, Any], CodeInReview]]:
    """The cells that hold a review of this run, whether they have closed since or not."""
    seen: set[str] = set()
    for start in (*state.subtasks, state.run.epic_id):
        id = start
        while id and id not in seen and (cell := index.load(session.store.db, id)):
            seen.add(id)
            if (review := CodeInReview.of(cell)).run == state.run.id:
                yield cell, review
            id = cell.get("parent_id")


def waiting(state: RunState, session: Session) -> dict[str, CodeInReview]:
    return {cell["id"]: review for cell, review in cells_of(state, session) if cell["status"] == "in_review"}


def describe_result(state: RunState, session: Session, pull_request: str = "", onto: str = "") -> None:
    """Tell its cells what the whole result is. One that has a pull request names what was pushed to that."""
    run = state.run
    reviews = {
        id: each for id, each in waiting(state, session).items() if pull_request or not each.pull_request
    }
    if not reviews:
        return
    whole = with_change(session.store.repo.root, CodeInReview(base=run.base, head=run.head))
    for id, review in reviews.items():
        if whole.files or run.status != "completed":
            now = review._replace(base=run.base, head=run.head, patch=whole.patch, files=whole.files)
            put_in_review(session, id, now._replace(pull_request=pull_request, onto=onto or review.onto))
        else:
            hive_close(session, id, f"The changes of run {run.id} cancel out. {review.summary}".strip())


def close(state: RunState, session: Session, branch: str, commit: str) -> None:
    close_landed(session, dict.fromkeys(waiting(state, session), commit), branch)


def give_up(state: RunState, session: Session, reason: str) -> None:
    """Reopen its cells, except those whose pull request lives on without the run."""
    for id, review in waiting(state, session).items():
        if not review.pull_request:
            reopen(session, id, reason)
