"""Whether a subagent may work on a cell: it holds the claim, and no runner has charge of the cell."""

from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tools import get_cell, owner_of
from swarm.model.lifecycle import SETTLED
from swarm.records.record import Record


def open_run_of(store: Store, cell: str) -> Record | None:
    """The run of subagents that has this cell still to do. One that was never approved has no say."""
    record = Record.of_cell(store, cell)
    if record is None or not record.run.hosted or record.run.unapproved:
        return None
    if cell not in record.tasks or record.tasks[cell].status in SETTLED:
        return None
    if record.run.status == "cancelled":
        raise Refusal(
            "conflict", f"Run {record.run.id} was cancelled. Stop working on {cell}, or use swarm_resume."
        )
    return record


def claimed_cell(session: Session, bead_id: str, *, unless_owned: bool = False) -> dict[str, Any]:
    """The cell, if the caller holds its claim. This is what refuses a worker that was given up on."""
    cell = get_cell(session.store, bead_id)
    if unless_owned:
        require_no_runner(session.store, cell["id"])
    if cell["status"] == "closed":
        raise Refusal("conflict", f"{cell['id']} is closed already. Stop working on it; hive_ready has more.")
    if cell["status"] == "open" or not cell["assignee"]:
        open_run_of(session.store, cell["id"])  # which refuses, if cancelling is what ended the claim
        raise Refusal(
            "not_ready", f"You have not claimed {cell['id']}, or the claim lapsed. Call hive_start."
        )
    if cell["assignee"].casefold() != session.name.casefold():
        step = "Pass agent_name if that is you. Otherwise stop working on it."
        raise Refusal("conflict", f"{cell['id']} belongs to {cell['assignee']}, not {session.name}. {step}")
    return cell


def require_no_runner(store: Store, cell: str) -> None:
    if run := owner_of(store, cell):
        step = "If you are its worker, just end your turn with your report. Otherwise see swarm_status."
        raise Refusal("conflict", f"Run {run} has charge of {cell}: it checks, merges and closes it. {step}")
