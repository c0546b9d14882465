"""Taking operations from the state branch into the database."""

import sqlite3
from contextlib import nullcontext

from hive.database import indexes_last
from hive.journal import log, segments
from hive.journal.operation import from_foreign_line
from hive.progress import Report
from hive.repo import Repo

_REPAIR = """
INSERT INTO operations (id, kind, target, line) VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET kind = excluded.kind, target = excluded.target, line = excluded.line
"""


def take(
    db: sqlite3.Connection, repo: Repo, blobs: list[str], report: Report, *, repair: bool = False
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
