"""A coordinator's review of a subagent's work."""

from typing import Any, Literal

from hive.errors import Refusal, require_text
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import get_cell, hive_comment
from mail.tools import swarmmail_send
from swarm.executors.subagents.claims import require_no_runner
from swarm.executors.subagents.progress import MAX_TEXT, editing_progress, load_progress
from swarm.model.task import Question
from swarm.records.record import Record
from swarm.workspace.patches import patch_for_reading

REVIEW_ROUNDS = 3


@tool("work review", "coordinator", slow=True)
def swarm_review(session: Session, bead_id: str) -> Result:
    """Get a prompt, with the diff, for reviewing a subagent's work before it completes.

    Args:
        bead_id: The cell.

    Example:
        swarm work review CELL
    """
    from swarm.executors.checkout import open_checkout_context
    from swarm.executors.subagents.snapshot import take_snapshot
    from swarm.prompts import section

    store = session.store
    cell = get_cell(store, bead_id)
    require_no_runner(store, cell["id"])
    progress = load_progress(store, cell["id"])
    record = Record.of_cell(store, cell["id"])
    task = record.tasks.get(cell["id"]) if record else None
    if task and task.status == "merged" and task.work.commit:
        before, after = f"{task.work.commit}^", task.work.commit
    else:
        with open_checkout_context(store) as context:
            before, after, *_ = take_snapshot(store, context, cell, progress)
    patch = patch_for_reading(store.repo.root, before, after, 30_000)
    verdict = f"Call swarm_review_feedback for {cell['id']}: approved, or needs_changes with the issues."
    parts = [
        "Review this work for bugs, security faults, missing tests, and whether it does its subtask.\n\n",
        section(f"The subtask: {cell['title']}", cell["description"] or cell["title"]),
        section("Asked for last time", progress.issues),
        section("The change", patch or "No file has changed.", 40_000),
        section("Verdict", verdict),
    ]
    return {
        "bead_id": cell["id"],
        "prompt": "".join(parts).strip(),
        "rounds_left": max(REVIEW_ROUNDS - progress.reviews, 0),
    }


@tool("work feedback", "coordinator", acts=True)
def swarm_review_feedback(
    session: Session,
    bead_id: str,
    status: Literal["approved", "needs_changes"],
    issues: list[str] | None = None,
) -> Result:
    """Give a review's verdict. The worker gets it by mail; the third needs_changes blocks the cell.

    Args:
        bead_id: The cell.
        status: The verdict. After needs_changes, swarm_complete is refused until a review approves.
        issues: What must change.

    Example:
        swarm work feedback CELL needs_changes --issues "Empty input raises"
    """
    cell = get_cell(session.store, bead_id)
    require_no_runner(session.store, cell["id"])
    if cell["status"] not in ("in_progress", "blocked") or not cell["assignee"]:
        raise Refusal(
            "not_ready", f"Nobody is working on {cell['id']}. File what you found with hive_create."
        )
    if cell["assignee"].casefold() == session.name.casefold():
        raise Refusal("forbidden", "A worker cannot review its own cell. Ask the coordinator.")
    issues = (issues or []) if status == "needs_changes" else []
    said = "\n".join(f"- {issue}" for issue in issues)
    require_text("issues", said, MAX_TEXT, blank=status == "approved")
    with editing_progress(session.store, cell["id"]) as progress:
        progress.issues, progress.reviews = issues, progress.reviews + bool(issues)
        subject = f"Review of {cell['id']}: {status.replace('_', ' ')}"
        swarmmail_send(
            session, [cell["assignee"]], subject, said or "Call swarm_complete.", importance="high"
        )
        hive_comment(session, cell["id"], f"{subject}\n{said}".strip())
        if exhausted := bool(issues) and progress.reviews >= REVIEW_ROUNDS:
            _give_up(session, cell, said)
    result = {
        "bead_id": cell["id"],
        "status": status,
        "rounds_left": max(REVIEW_ROUNDS - progress.reviews, 0),
    }
    return result | ({"next": "The cell is blocked. Ask the person how to go on."} if exhausted else {})


def _give_up(session: Session, cell: dict[str, Any], issues: str) -> None:
    from swarm.engine import subagents

    record = subagents.run_for(session, cell)
    with record.editing():
        task = subagents.start(record, cell["id"], cell["assignee"])
        record.end(task.last, "rejected", "A review asked for changes for the last time.")
        record.move(
            task,
            "blocked",
            Question("worker", f"{REVIEW_ROUNDS} reviews asked for changes. The last:\n{issues}"),
        )
    subagents.catch_up(record)
