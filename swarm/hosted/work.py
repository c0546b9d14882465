"""What is stored about the work on one cell, so that a subagent that lost its context can go on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tools import custodian, get_cell
from swarm.runs.record import SCHEMA, Record, run_of


@dataclass
class Work:
    base: str | None = None  # HEAD when it was handed out
    started: float | None = None
    attempts: int = 0  # calls of swarm_complete that ran the gates
    percent: int = 0
    status: str = ""
    message: str = ""
    files: list[str] = field(default_factory=list)
    checkpoints: list[dict[str, Any]] = field(default_factory=list)
    reviews: int = 0  # that asked for changes
    issues: list[str] = field(default_factory=list)  # of the last review, until one approves
    failure: str = ""  # of the last swarm_complete


def load_work(store: Store, cell: str) -> Work:
    row = store.tables(SCHEMA).execute("SELECT state FROM cell_work WHERE cell = ?", (cell,)).fetchone()
    return Work(**json.loads(row[0])) if row else Work()


@contextmanager
def editing_work(store: Store, cell: str) -> Iterator[Work]:
    db = store.tables(SCHEMA)
    with store.transaction():
        yield (work := load_work(store, cell))
        db.execute("REPLACE INTO cell_work VALUES (?, ?)", (cell, json.dumps(vars(work))))


def own_cell(session: Session, bead_id: str) -> dict[str, Any]:
    """The cell, if the caller holds its claim. This is what refuses a worker that was given up on."""
    cell = get_cell(session.store, bead_id)
    if cell["status"] == "closed":
        raise Refusal("conflict", f"{cell['id']} is closed already. Stop working on it; hive_ready has more.")
    if cell["status"] == "open" or not cell["assignee"]:
        raise Refusal(
            "not_ready", f"You have not claimed {cell['id']}, or the claim lapsed. Call hive_start."
        )
    if cell["assignee"].casefold() != session.name.casefold():
        step = "Pass agent_name if that is you. Otherwise stop working on it."
        raise Refusal("conflict", f"{cell['id']} belongs to {cell['assignee']}, not {session.name}. {step}")
    return cell


def hosted_run(store: Store, cell: str) -> Record | None:
    """A run that was cancelled before its approval has no say: its gates are not a person's."""
    record = Record(store, run) if (run := run_of(store, cell)) else None
    return record if record and record.run.hosted and not record.run.unapproved else None


def require_no_runner(store: Store, cell: str) -> None:
    if run := custodian(store, cell):
        step = "If you are its worker, just end your turn with your report. Otherwise see swarm_status."
        raise Refusal("conflict", f"Run {run} has charge of {cell}: it checks, merges and closes it. {step}")
