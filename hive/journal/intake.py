"""Taking operations from the state branch into the database."""

import sqlite3
from contextlib import nullcontext

import pydantic_core

from hive.database import indexes_last
from hive.journal import log, segments
from hive.journal.operation import LAST_SECOND, Operation, from_row, is_id, to_json
from hive.progress import OnProgress
from hive.repo import Repo

_REPAIR = """
INSERT INTO operations (id, kind, target, line) VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET kind = excluded.kind, target = excluded.target, line = excluded.line
"""


def from_foreign_line(line: str) -> Operation | None:
    """None for a line that is not an operation. Every clone skips the same lines.

    This parser is twice as fast as `json`, and refuses what SQLite cannot hold, such as a lone surrogate.
    """
    try:
        id, at, kind, target, actor, data = operation = from_row(
            pydantic_core.from_json(line, allow_inf_nan=False, cache_strings="keys")
        )
        if b"Infinity" in pydantic_core.to_json(data):
            to_json(data)  # refuses a number such as 1e999, which could not be written back
        is_text = type(kind) is type(target) is type(actor) is str
        return operation if is_text and type(data) is dict and is_id(id) and 0 <= at < LAST_SECOND else None
    except (ValueError, KeyError, TypeError):
        return None


def take(
    db: sqlite3.Connection, repo: Repo, blobs: list[str], report: OnProgress, *, repair: bool = False
) -> None:
    """Add the segments' operations, which now need no flush. `repair` lets git's copy replace ours."""
    has_unflushed = log.has_unflushed(db)
    with nullcontext() if log.latest_seq(db) else indexes_last(db, "operations"):
        for done, segment in enumerate(segments.read(repo, blobs), 1):
            rows = [
                (found.id, found.kind, found.target, line)
                for line in segments.lines_of(segment)
                if (found := from_foreign_line(line))
            ]
            db.executemany(_REPAIR if repair else log.INSERT, rows)
            if has_unflushed:
                log.mark_flushed(db, [row[0] for row in rows])
            report("Reading the journal", done, len(blobs))
