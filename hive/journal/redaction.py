"""Removing text from the journal for good.

A `redact` operation names places in other operations, never the text. Masking keeps each text's length, so
redactions give the same result in any order and any number of times.
"""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from hive.journal import log
from hive.journal.clock import without_prefix
from hive.journal.interface import JournalStore
from hive.journal.operation import STRUCTURAL, Operation, from_json, from_line, to_json

KIND = "redact"
MASK = "█"
MIN_CHARACTERS = 4
_OPERATIONS_PER_REDACTION = 200

Span = list[Any]  # [path of keys and indexes into the operation's line, start, end]


def era(db: sqlite3.Connection) -> str:
    """Names the set of redactions that we know. It is "" before the first."""
    ids = [id for (id,) in db.execute("SELECT id FROM operations WHERE kind = ? ORDER BY id", (KIND,))]
    if not ids:
        return ""
    import hashlib

    return hashlib.sha256(" ".join(ids).encode()).hexdigest()[:16]


def occurrences(db: sqlite3.Connection, text: str, last_seq: int) -> Iterator[tuple[Operation, list[Span]]]:
    """Each operation whose line holds the text, with the places that can be masked."""
    as_typed, as_stored = _spellings(text), _spellings(to_json(text)[1:-1])
    for (line,) in db.execute("SELECT line FROM operations WHERE kind != ? AND seq <= ?", (KIND, last_seq)):
        if as_stored.search(line):
            operation = from_line(line)
            yield operation, list(_spans({"actor": operation.actor, "data": operation.data}, as_typed, []))


def redact(
    store: JournalStore, text: str, actor: str, last_seq: int, before_id: str = "z"
) -> list[Operation]:
    """Record and apply a redaction, and return the operations that it masks. Call it in a transaction."""
    holding = occurrences(store.db, text, last_seq)
    found = [(one, places) for one, places in holding if places and without_prefix(one.id) < before_id]
    spans = ((operation.id, places) for operation, places in found)
    while batch := dict(islice(spans, _OPERATIONS_PER_REDACTION)):
        store.record(KIND, "", {"spans": batch}, _spellings(text).sub(MASK, actor))
    if found:
        apply(store.db)
    return [operation for operation, _ in found]


def masker(text: str) -> Callable[[str], str]:
    return partial(_spellings(text).sub, MASK * len(text))


def _spellings(text: str) -> re.Pattern[str]:
    """Any letter case counts: tags are stored in lower case, and people write a name both ways."""
    return re.compile(re.escape(text), re.IGNORECASE)


def _spans(value: Any, text: re.Pattern[str], path: list[str | int]) -> Iterator[Span]:
    if isinstance(value, str):
        yield from ([path, *found.span()] for found in text.finditer(value))
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in STRUCTURAL or len(path) > 2 or path[-1:] == ["extra"]:
                yield from _spans(part, text, [*path, key])


def apply(db: sqlite3.Connection) -> set[str]:
    """Mask all that the known redactions name, reset every follower, and return the texts that went."""
    texts: set[str] = set()
    for (line,) in db.execute("SELECT line FROM operations WHERE kind = ?", (KIND,)).fetchall():
        spans_by_id = from_line(line).data.get("spans")
        for id, spans in spans_by_id.items() if isinstance(spans_by_id, dict) else ():
            row = db.execute("SELECT line FROM operations WHERE id = ? AND kind != ?", (id, KIND)).fetchone()
            if row and isinstance(spans, list):
                masked = from_json(row[0])
                texts.update(_mask(masked, span) for span in spans)
                db.execute("UPDATE operations SET line = ? WHERE id = ?", (to_json(masked), id))
    log.reset_followers(db)
    db.execute("DELETE FROM cell_conflicts")
    return {text for text in texts if len(text.strip(MASK)) >= MIN_CHARACTERS}


def _mask(row: Any, span: Span) -> str:
    with suppress(LookupError, TypeError, ValueError):  # a span that fits nothing masks nothing
        path, start, end = span
        *folders, key = path
        if path[0] in ("actor", "data") and 0 <= start < end:
            for folder in folders:
                row = row[folder]
            text: str = row[key][start:end]
            row[key] = row[key][:start] + MASK * len(text) + row[key][end:]
            return text
    return ""


def masked_like(value: Any, earlier: Any) -> Any:
    """`value`, with the masks that a redaction gave to the same text in an `earlier` version of it."""
    if isinstance(value, str) and isinstance(earlier, str) and len(value) == len(earlier):
        return earlier if all(old in (new, MASK) for new, old in zip(value, earlier, strict=True)) else value
    if isinstance(value, dict) and isinstance(earlier, dict):
        return {key: masked_like(part, earlier.get(key)) for key, part in value.items()}
    if isinstance(value, list) and isinstance(earlier, list):
        return [*map(masked_like, value, earlier), *value[len(earlier) :]]
    return value


def wipe_free_space(db: sqlite3.Connection) -> None:
    """Old text lingers in free pages and in the write-ahead log."""
    db.execute("VACUUM")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
