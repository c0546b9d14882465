"""Memories that a run leaves by itself. Each is tied to files, and fades as they are rewritten."""

import json
import sqlite3
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from hive import parsing
from hive.store import Store
from learning import fields
from learning.outcomes.ledger import ledger
from learning.repository.index import opening_of
from learning.settings import Settings
from learning.times import day

SAMPLED_LINES = 16
ABOUT_ITS_WORK = ("decision", "rejected", "risk")  # these hold only while the run's work does


class Origin(NamedTuple):
    """What a lesson has besides its text. It is stored with the memory."""

    run: str
    kind: str
    topic: str  # a later lesson on the same topic and files takes its place
    files: dict[str, list[str]]  # a sample of each one's lines, before the run and after it
    at: float = 0
    is_replaced: bool = False


def sample_of(text: str) -> str:
    """Checksums of a few lines. They show in any clone how much of a file is still there."""
    return " ".join(f"{checksum:x}" for checksum in sorted(_checksums(text))[:SAMPLED_LINES])


def _checksums(text: str) -> set[int]:
    return {zlib.crc32(line.encode()) for line in map(str.strip, text.splitlines()) if line}


def origin_of(row: sqlite3.Row) -> Origin | None:
    """None for a memory that someone stored."""
    data = parsing.table(json.loads(row["extra"]).get("lesson"))
    if not data:
        return None
    files = parsing.table(data.get("files"))
    return Origin(
        run=fields.text(data.get("run"), 40),
        kind=fields.text(data.get("kind"), 40),
        topic=fields.text(data.get("topic")),
        files={fields.text(path): _pair(samples) for path, samples in list(files.items())[:20]},
        at=fields.number(data.get("at")) or 0,
        is_replaced=data.get("is_replaced") is True,
    )


def _pair(samples: Any) -> list[str]:
    is_pair = isinstance(samples, list) and len(samples) == 2
    return list(map(fields.text, samples)) if is_pair else ["", ""]


def weight_of(store: Store, settings: Settings, row: sqlite3.Row) -> float:
    """From 1 for a new memory to 0. A person who has validated a lesson has overruled all but its age."""
    weight, origin = settings.decay(store.now() - row["validated"]), origin_of(row)
    if origin is None or row["validated"] > origin.at:
        return weight
    fates = _fates(store, origin.run)
    is_undone = "reverted" in fates or ("rejected" in fates and "landed" not in fates)
    if origin.is_replaced or (is_undone and origin.kind in ABOUT_ITS_WORK):
        return 0
    versions = slice(1, 2) if "landed" in fates and not is_undone else slice(2)
    kept = [_share_kept(store, path, samples[versions]) for path, samples in origin.files.items()]
    # It is gone once half of its files' lines are.
    return weight * max(2 * sum(kept) / len(kept) - 1, 0) if kept else weight


def _share_kept(store: Store, path: str, samples: Iterable[str]) -> float:
    is_inside = path.isprintable() and not path.startswith("/") and ".." not in path.split("/")
    now = {f"{each:x}" for each in _checksums(opening_of(store.repo.root / path) if is_inside else "")}
    return max(len(now & set(lines)) / len(lines) if lines else not now for lines in map(str.split, samples))


def _fates(store: Store, run: str) -> set[str]:
    return {
        fate
        for (fate,) in ledger(store).execute(
            "SELECT fate FROM learning_fates WHERE run = ? AND holds", (run,)
        )
    }


def source_of(store: Store, row: sqlite3.Row) -> str:
    if (origin := origin_of(row)) is None:
        return f"noted {day(row['created'])}"
    query = "SELECT 1 FROM learning_runs WHERE id = ? AND commits != '[]'"
    has_commits = ledger(store).execute(query, (origin.run,)).fetchone()
    waits = origin.kind in ABOUT_ITS_WORK and has_commits and "landed" not in _fates(store, origin.run)
    return f"run {origin.run}, {day(origin.at)}{', not landed' if waits else ''}"
