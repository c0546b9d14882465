"""Writing the hive as `issues.jsonl`."""

import json
from collections.abc import Iterator
from typing import Any

from hive.cells.cell import State, links_of
from hive.cells.notes import latest_versions, note_of
from hive.cells.replay import COMMENT, HANDOFF
from hive.exchange.words import PARENT, REVIEW, status_for, type_for
from hive.journal.operation import Operation, from_json, from_line, to_json
from hive.parsing import table
from hive.store import Store
from hive.times import iso, micros

AHEAD_SECONDS = 2 * 86_400  # more than any wrong time zone
_PLAIN = ("description", "assignee", "parent_id", "close_reason", "files")
_PAST_TIMES = ("created_at", "updated_at", "closed_at")
_TIMES = (*_PAST_TIMES, "defer_until")


def export_lines(store: Store) -> Iterator[str]:
    """One line per cell, in order of id. A deleted cell is a tombstone, which an import keeps deleted."""
    db, now = store.tables(), micros(store.now())
    notes = (
        f"SELECT line FROM operations WHERE target = ? AND +kind IN ('{COMMENT}', '{HANDOFF}') ORDER BY id"
    )
    for id, state in db.execute("SELECT id, state FROM cells ORDER BY id"):
        cell = from_json(state)
        # An import refuses a row from the future, where another clone's wrong clock can have put this one.
        misdated = [name for name in _PAST_TIMES if cell.get(name, 0) > now + micros(AHEAD_SECONDS)]
        row = row_of(cell | dict.fromkeys(misdated, now))
        row["comments"] = []
        for operation in latest_versions(from_line(line) for (line,) in db.execute(notes, (id,))):
            note = table(operation.data, "extra") | note_of(operation, exact=True)
            note["hive_id"] = hive_id_of(operation)
            row.setdefault("comments" if operation.kind == COMMENT else "handoffs", []).append(note)
        yield to_json(row)


def hive_id_of(note: Operation) -> str:
    """Its id and a checksum. A note that was edited in the file must not pass for the same operation."""
    return f"{note.id}-{digest(note.id, micros(note.at), note.kind, note.target, note.actor, note.data)}"


def digest(*content: object) -> str:
    import hashlib

    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def row_of(cell: State) -> dict[str, Any]:
    extra = dict(cell.get("extra", {}))
    details = table(extra, "dependencies")
    # The file's own word for a status or type stands for as long as it still means ours.
    status, kind = str(extra.pop("status", "")), str(extra.pop("issue_type", ""))
    if not status or status_for(status, bool(cell.get("defer_until"))) != cell["status"]:
        status = cell["status"]
    if not kind or type_for(kind) != cell["issue_type"]:
        kind = cell["issue_type"]
    if not cell.get("deleted") and extra.get("deleted_at"):
        del extra["deleted_at"]
    links = [(PARENT, cell["parent_id"])] if cell.get("parent_id") else []
    row = {
        "id": cell["id"],
        "title": cell["title"],
        "status": "tombstone" if cell.get("deleted") else status,
        "priority": cell["priority"],
        "issue_type": kind,
        **{name: cell[name] for name in _PLAIN if cell.get(name)},
        **{name: iso(cell[name], exact=True) for name in _TIMES if cell.get(name)},
        **({REVIEW: cell["review"]} if cell.get("review") else {}),
        "labels": cell.get("labels", []),
        "dependencies": [
            {"issue_id": cell["id"], "depends_on_id": target, "type": link}
            | table(details, f"{link} {target}")
            for link, target in dict.fromkeys(links + links_of(cell))
        ],
    }
    return row | {name: extra[name] for name in sorted(extra) if name not in row}
