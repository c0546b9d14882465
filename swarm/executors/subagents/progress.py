"""What a worker has noted about one cell, so that a subagent that lost its context can go on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from hive.errors import Refusal
from hive.store import Store
from hive.times import iso_seconds
from hive.tools import children_of, get_cell, owner_of
from swarm.records.encoding import SCHEMA, load

MAX_TEXT = 4000


@dataclass
class Progress:
    base: str | None = None  # HEAD when it was handed out
    found: str | None = None  # the checkout's tree at that time
    started: float | None = None
    percent: int = 0
    message: str = ""
    files: list[str] = field(default_factory=list)
    checkpoints: list[dict[str, Any]] = field(default_factory=list)
    reviews: int = 0  # that asked for changes
    issues: list[str] = field(default_factory=list)  # of the last review, until one approves
    ended: float | None = None
    delivered: dict[str, str] = field(default_factory=dict)  # its files as they passed: path -> content


def load_progress(store: Store, cell: str) -> Progress:
    row = store.tables(SCHEMA).execute("SELECT state FROM cell_work WHERE cell = ?", (cell,)).fetchone()
    return load(Progress, row[0]) if row else Progress()


def progress_where(store: Store, key: str, test: str, *values: object) -> dict[str, Progress]:
    """By cell, the work whose field passes an SQL test."""
    query = f"SELECT cell, state FROM cell_work WHERE json_extract(state, '$.{key}') {test}"
    return {cell: load(Progress, state) for cell, state in store.tables(SCHEMA).execute(query, values)}


def cells_at_work(store: Store) -> list[dict[str, Any]]:
    """The claimed cells that subagents are doing in the checkout."""
    return [cell for cell in _handed_out(store) if _is_claimed(cell) and not owner_of(store, cell["id"])]


def abandoned_files(store: Store) -> list[str]:
    """Those of cells that were handed out and then given up, and which are still to do."""
    return [name for cell in _handed_out(store) if cell["status"] == "open" for name in cell["files"]]


def undelivered_files(store: Store, cell: dict[str, Any], since: float) -> list[str]:
    """Where neighbours may have left edits: they were given up, or bypassed the tools for subagents."""
    siblings = children_of(store, cell["parent_id"]) if cell["parent_id"] else []
    begun = (
        each for each in siblings if each["status"] != "open" and not load_progress(store, each["id"]).ended
    )
    others = (each for each in (*_handed_out(store), *begun) if each["id"] != cell["id"])
    lately = (each for each in others if _is_claimed(each) or each["updated_at"] >= iso_seconds(since))
    return [name for each in lately for name in each["files"]]


def _handed_out(store: Store) -> Iterator[dict[str, Any]]:
    for id in progress_where(store, "ended", "IS NULL"):
        with suppress(Refusal):  # deleted
            yield get_cell(store, id)


def _is_claimed(cell: dict[str, Any]) -> bool:
    return bool(cell["assignee"]) and cell["status"] in ("in_progress", "blocked")


@contextmanager
def editing_progress(store: Store, cell: str) -> Iterator[Progress]:
    db = store.tables(SCHEMA)
    with store.transaction():
        yield (progress := load_progress(store, cell))
        db.execute("REPLACE INTO cell_work VALUES (?, ?)", (cell, json.dumps(vars(progress))))
