"""Closing a subagent's cell, only if its work passes the gates."""

from typing import TYPE_CHECKING

from hive.errors import Refusal, require_text
from hive.git import git
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import hive_comment
from swarm.executors.subagents.claims import claimed_cell
from swarm.executors.subagents.progress import MAX_TEXT, editing_progress, load_progress
from swarm.judge.evidence import doubt_about
from swarm.model.lifecycle import DELIVERED
from swarm.model.task import Task
from swarm.records.sharing import for_hive

if TYPE_CHECKING:
    from swarm.records.record import Record


@tool("work complete", "worker", acts=True, slow=True)
def swarm_complete(
    session: Session, bead_id: str, summary: str, files_touched: list[str] | None = None
) -> Result:
    """Run the gates and, if they pass, close my cell and release my holds.

    The gates run on a copy of the checkout that leaves out other agents' unfinished edits. The work stays
    in the checkout, uncommitted. A change outside your files is refused. One that touches a protected path
    or changes what tests expect waits for a person.

    Args:
        bead_id: The cell.
        summary: What was done, and what later work needs to know.
        files_touched: Files changed.

    Example:
        swarm work complete CELL "Added the token store"
    """
    from swarm.engine import subagents
    from swarm.executors.checkout import open_checkout_context
    from swarm.executors.subagents.delivery import is_same_change, result_of
    from swarm.executors.subagents.snapshot import ACCEPTED, take_snapshot

    store = session.store
    require_text("summary", summary, MAX_TEXT)
    cell = claimed_cell(session, bead_id, unless_owned=True)
    id, progress = cell["id"], load_progress(store, cell["id"])
    if progress.issues:
        step = "Make the changes, then ask the coordinator to review again."
        raise Refusal("not_ready", f"A review asked for changes: {' '.join(progress.issues)} {step}")
    progress.files += files_touched or []
    with open_checkout_context(store) as context:
        record = subagents.run_for(session, cell)
        snapshot = take_snapshot(store, context, cell, progress)
        with record.editing():
            task = record.tasks[id]
            was_screened = task.status in ("merging", "awaiting_approval")
            if not (was_screened and is_same_change(context, task.work, snapshot)):
                subagents.start(record, id, session.name)
        if task.status != "awaiting_approval":
            result = result_of(context, record.run.id, task, snapshot, summary)
            subagents.deliver(record, context, id, snapshot.before, result, session.cancelled)
        if (task := record.tasks[id]).status not in DELIVERED:
            refusal = _refusal(record, task)
            with record.editing():
                if record.tasks[id].status == "pending" and record.run.status == "running":
                    subagents.start(record, id, session.name)  # the refusal is its next prompt
            raise refusal
        git(context.root, "update-ref", ACCEPTED, snapshot.after)

    doubt = (
        doubt_about(record.run.gates, record.run.evidence).reason
        if snapshot.own
        else "no file of its own changed"
    )
    notes = [f"Unverified: {doubt}."] if doubt else []
    if snapshot.strays:
        notes.insert(
            0, f"These changed too, and are outside its files: {', '.join(list(snapshot.strays)[:20])}."
        )
    with editing_progress(store, id) as progress:
        progress.percent, progress.ended, progress.delivered = 100, store.now(), snapshot.own
        if notes := list(map(for_hive, notes)):
            hive_comment(session, id, "\n".join(notes))
    closed = {"bead_id": id, "status": "closed", "verification": "unverified" if doubt else "verified"}
    return closed | ({"warnings": notes} if notes else {})


def _refusal(record: "Record", task: Task) -> Refusal:
    from swarm.engine.subagents import out_of_attempts

    if task.status == "awaiting_approval" and task.question:
        step = f"Undo that, or stop until a person has run `swarm orchestrate approve {task.id}`."
        return Refusal("not_ready", f"{task.id} stays open. {task.asks} {step} Then call again.")
    if task.status == "failed":
        return out_of_attempts(task)
    if task.last.ending is None or record.run.status == "cancelled":
        return Refusal("unavailable", f"{task.id} stays open. {record.run.reason}")
    if task.last.ending == "out_of_scope":
        step = "Use swarmmail_reserve, or undo your own edits there. Never undo someone else's."
        return Refusal("conflict", f"{task.id} stays open. {task.feedback} {step} Then call again.")
    guidance = " ".join(task.guidance[task.last.guidance_given :])
    return Refusal(
        "gate_failed", f"{task.id} stays open. Fix this and call again. {task.feedback} {guidance}".strip()
    )
