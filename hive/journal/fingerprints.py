"""Recognising redacted text in operations that arrive later.

A clone that wrote the text without seeing a masked place cannot tell what was redacted. So the clone that
redacted keeps a salted hash. It stays in the database: on the branch, it would let anyone test guesses.
"""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator

from hive.journal import log
from hive.journal.clock import without_prefix
from hive.journal.operation import from_json, to_json

_ESCAPE = re.compile(r"\\.")


def remember(db: sqlite3.Connection, text: str) -> None:
    """Call it once the text's redaction is the latest operation."""
    salt, stored = os.urandom(16).hex(), to_json(text)[1:-1]
    # The first letter spares hashing at every other place.
    kept = [stored[0], len(stored), salt, _hash(salt, stored)]
    (redaction,) = db.execute("SELECT id FROM operations ORDER BY seq DESC LIMIT 1").fetchone()
    log.set_facts(db, **{f"redacted {without_prefix(redaction)}": json.dumps(kept)})


def recognise(db: sqlite3.Connection, after_seq: int) -> Iterator[tuple[str, str]]:
    """Each remembered text in an arrival that was written before its redaction, and that redaction's id."""
    for name, kept in db.execute("SELECT * FROM journal_facts WHERE name GLOB 'redacted *'").fetchall():
        redaction, (first, length, salt, hashed) = name.split()[1], json.loads(kept)
        starts = re.compile(re.escape(first), re.IGNORECASE).finditer
        lines = db.execute("SELECT id, line FROM operations WHERE seq > ?", (after_seq,))
        pieces = (
            line[start.start() : start.start() + length]
            for id, line in lines
            if without_prefix(id) < redaction
            for start in starts(line, 0, len(line) - length + 1)
        )
        found = next((piece for piece in pieces if _hash(salt, piece) == hashed), None)
        lines.close()
        if found:  # in lower case, an escape such as `\n` is one whatever matched it
            yield from_json(f'"{_ESCAPE.sub(lambda escape: escape[0].lower(), found)}"'), redaction


def _hash(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}{text.lower()}".encode()).hexdigest()
