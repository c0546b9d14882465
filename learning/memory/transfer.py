"""Memories as `memories.jsonl`, the file that swarm-tools keeps."""

import json
from pathlib import Path
from typing import Any

from hive.credentials import refuse_credentials
from hive.errors import Refusal
from hive.journal.operation import to_json
from hive.jsonl import parse_line, read_lines
from hive.session import Session
from hive.times import iso_seconds
from hive.tool import Result, tool
from learning.memory.notes import ALIVE, STORE, checked_tags, id_of, memories
from learning.times import parse_time

MAX_BYTES = 100_000_000
MAX_ROW_BYTES = 500_000
_OURS = ("id", "information", "tags", "created_at", "validated_at")  # other keys are kept for export


@tool("memory import", "people")
def memory_import(session: Session, file: Path) -> Result:
    """Add the memories in a JSON Lines file: swarm-tools' `memories.jsonl`, or our own export.

    Memories keep their age. One that is already here, or was removed here, is passed over. If any line is
    bad, the faults are listed and nothing is added.

    Args:
        file: The file to read.

    Example:
        swarm memory import .hive/memories.jsonl
    """
    store, rows, faults = session.store, [], []
    for number, line, _ in read_lines(Path(file), MAX_BYTES):
        try:
            rows.append(_memory(parse_line(line), store.now()))
        except Refusal as refusal:
            faults.append(f"Line {number}: {refusal}")
        if len(faults) == 5:
            break
    if faults:
        raise Refusal("invalid", f"Nothing was imported from {file}. {' '.join(faults)}")
    db = memories(store)
    known = {name for (name,) in db.execute("SELECT id FROM learning_memories")}
    new = {name: row for row in rows if (name := id_of(row["information"])) not in known}
    store.record_many((STORE, name, row, session.name) for name, row in new.items())
    return {"imported": len(new), "passed_over": len(rows) - len(new)}


def _memory(row: dict[str, Any], now: float) -> dict[str, Any]:
    try:
        stored = to_json(row).encode()
    except ValueError as error:
        raise Refusal("invalid", f"it holds a value that cannot be stored ({error}).") from None
    if len(stored) > MAX_ROW_BYTES:
        raise Refusal("too_large", f"it is over {MAX_ROW_BYTES:,} bytes. Shorten it, or delete the line.")
    information = row.get("information")
    if not isinstance(information, str):
        raise Refusal("invalid", 'it has no text under "information". Add that, or delete the line.')
    tags = row.get("tags") or []
    if not isinstance(tags, str | list):
        raise Refusal("invalid", 'its tags are neither text nor a list. Write them as "one,two".')
    memory = {
        "information": information.strip(),
        "tags": checked_tags(information, [tags] if isinstance(tags, str) else [str(tag) for tag in tags]),
        "imported": True,
        "at": _time(row, "created_at", now) or now,
        "validated": _time(row, "validated_at", now),
        "extra": {key: value for key, value in row.items() if key not in _OURS and value is not None},
    }
    refuse_credentials(to_json(memory["extra"]))
    return {key: value for key, value in memory.items() if value}


def _time(row: dict[str, Any], name: str, now: float) -> float | None:
    return min(parse_time(name, str(row[name])), now) if row.get(name) else None


@tool("memory export", "people")
def memory_export(session: Session) -> Result:
    """Print every memory as JSON Lines, in the form that `swarm memory import` and swarm-tools read.

    Example:
        swarm memory export > memories.jsonl
    """
    rows = memories(session.store).execute(
        f"SELECT * FROM learning_memories WHERE {ALIVE} ORDER BY created, id"
    )
    return {
        "memories": [
            json.loads(row["extra"])
            | {
                "id": row["id"],
                "information": row["content"],
                "tags": ",".join(json.loads(row["tags"])),
                "created_at": iso_seconds(row["created"]),
                "validated_at": iso_seconds(row["validated"]),
            }
            for row in rows
        ]
    }
