"""A coordinator's review of a subagent's work."""

from typing import Literal

from hive.cells.changes import edit
from hive.cells.lookup import find
from hive.errors import Refusal, require_text
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import get_cell, hive_comment
from mail.tools import swarmmail_send
from swarm.hosted.bench import open_bench
from swarm.hosted.completion import record_outcome
from swarm.hosted.snapshot import take_snapshot
from swarm.hosted.work import MOST_TEXT, editing_work, load_work, require_no_runner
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
    from swarm.engine.prompts import section

    store = session.store
    cell = get_cell(store, bead_id)
    require_no_runner(store, cell["id"])
    work = load_work(store, cell["id"])
    with open_bench(store) as (site, _):
        snapshot = take_snapshot(store, site, cell, work)
        patch = patch_for_reading(site.root, snapshot.before, snapshot.after, 30_000)
    verdict = f"Call swarm_review_feedback for {cell['id']}: approved, or needs_changes with the issues."
    parts = [
        "Review this work for bugs, security faults, missing tests, and whether it does its subtask.\n\n",
        section(f"The subtask: {cell['title']}", cell["description"] or cell["title"]),
        section("Asked for last time", work.issues),
        section("The change", patch or "No file has changed.", 40_000),
        section("Verdict", verdict),
    ]
    return {
        "bead_id": cell["id"],
        "prompt": "".join(parts).strip(),
        "rounds_left": max(REVIEW_ROUNDS - work.reviews, 0),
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
    require_text("issues", said, MOST_TEXT, blank=status == "approved")
    with editing_work(session.store, cell["id"]) as work:
        work.issues, work.reviews = issues, work.reviews + bool(issues)
        subject = f"Review of {cell['id']}: {status.replace('_', ' ')}"
        swarmmail_send(
            session, [cell["assignee"]], subject, said or "Call swarm_complete.", importance="high"
        )
        hive_comment(session, cell["id"], f"{subject}\n{said}".strip())
        if exhausted := bool(issues) and work.reviews >= REVIEW_ROUNDS:
            edit(session, find(session.store, cell["id"]), {"status": "blocked"})  # over its worker's claim
            record_outcome(session, cell, work, success=False, evidence=True)
    result = {"bead_id": cell["id"], "status": status, "rounds_left": max(REVIEW_ROUNDS - work.reviews, 0)}
    return result | ({"next": "The cell is blocked. Ask the person how to go on."} if exhausted else {})
