"""Storing, revalidating and removing memories."""

import hashlib
import json
import sqlite3
import unicodedata
from collections.abc import Iterable
from typing import Any

from hive import parsing
from hive.credentials import refuse_credentials
from hive.errors import Refusal, require_range, require_text
from hive.session import Session
from hive.store import Operation, Store
from hive.tool import Result, tool
from hive.words import clip
from learning import fields
from learning.memory import private
from learning.memory.lessons import weight_of
from learning.schema import SCHEMA
from learning.settings import read_settings
from learning.times import day
from learning.words import any_of, keywords, searchable

STORE, VALIDATE, REMOVE = "memory.store", "memory.validate", "memory.remove"
ALIVE = "stored > removed"
MAX_CHARACTERS = 20_000
MAX_TAGS = 30
MAX_TAG = 100
_TABLES = ("learning_memories", "learning_memory_words", "learning_memory_vectors")


def memories(store: Store) -> sqlite3.Connection:
    """The connection, with every known memory applied."""
    db = store.tables(SCHEMA)

    def apply(operations: Iterable[Operation]) -> None:
        for operation in operations:
            _apply(db, operation)
        _apply_private(store)  # the tables may have just been emptied

    store.follow("memory", (STORE, VALIDATE, REMOVE), apply, _TABLES)
    return db


def store_privately(store: Store, id: str, data: dict[str, Any]) -> None:
    memories(store)
    with store.transaction():
        private.keep(store, id, data)
        _apply_private(store)


def _apply_private(store: Store) -> None:
    for operation in private.unapplied(store, STORE):
        _apply(store.db, operation)


def _apply(db: sqlite3.Connection, operation: Operation) -> None:
    """Each field keeps a maximum or a minimum, so the order of arrival does not matter."""
    data = parsing.table(operation.data)
    content, at = fields.text(data.get("information"), MAX_CHARACTERS), fields.number(data.get("at"))
    if at is None or (operation.kind == STORE and not content.strip()):
        return
    db.execute("INSERT OR IGNORE INTO learning_memories (id) VALUES (?)", (operation.target,))
    row = dict(db.execute("SELECT * FROM learning_memories WHERE id = ?", (operation.target,)).fetchone())
    if operation.kind == REMOVE:
        row["removed"] = max(row["removed"], operation.id)
    else:
        row["validated"] = max(row["validated"], at, fields.number(data.get("validated")) or 0)
    if operation.kind == STORE:
        row["created"] = at if row["created"] is None else min(row["created"], at)
        # An import sorts before every clock, so it undoes no removal, even one that its clone had not seen.
        clock = f"-{operation.id}" if data.get("imported") else operation.id
        if clock > row["stored"]:
            tags = json.dumps(fields.texts(data.get("tags"), MAX_TAGS, MAX_TAG))
            extra = json.dumps(parsing.table(data.get("extra")))
            row |= {"content": content, "tags": tags, "extra": extra, "stored": clock}
    db.execute(f"REPLACE INTO learning_memories VALUES ({', '.join('?' * len(row))})", (*row.values(),))
    db.execute("DELETE FROM learning_memory_words WHERE rowid = ?", (row["number"],))
    if row["stored"] > row["removed"]:
        indexed = (row["number"], searchable(row["content"]), searchable(" ".join(json.loads(row["tags"]))))
        db.execute("INSERT INTO learning_memory_words (rowid, words, tags) VALUES (?, ?, ?)", indexed)


def id_of(information: str) -> str:
    """The same text has the same id in every clone, so storing it twice makes one memory."""
    plain = unicodedata.normalize("NFC", " ".join(information.split()))
    return "mem-" + hashlib.sha256(plain.encode()).hexdigest()[:12]


def checked_tags(information: str, tags: list[str]) -> list[str]:
    """Check a memory, and return its tags split at commas, in lower case."""
    require_text("information", information, MAX_CHARACTERS)
    refuse_credentials("\n".join([information, *tags]))  # in lower case, a key would no longer look like one
    parts = (part.strip().lower() for tag in tags for part in tag.split(","))
    found = list(dict.fromkeys(filter(None, parts)))
    require_range("The number of tags", len(found), 0, MAX_TAGS)
    for tag in found:
        require_text("A tag", tag, MAX_TAG)
    return found


def find_row(db: sqlite3.Connection, id: str) -> sqlite3.Row:
    """A memory by its id, or by enough of the start of it."""
    start = "mem-" + id.strip().lower().removeprefix("mem-")
    end = f"{start}~" if len(start) > len("mem-ab") else start  # a shorter start would match too many
    query = f"SELECT * FROM learning_memories WHERE id BETWEEN ? AND ? AND {ALIVE} LIMIT 5"
    rows: list[sqlite3.Row] = db.execute(query, (start, end)).fetchall()
    if not rows:
        raise Refusal("not_found", f"There is no memory {id[:40]!r}. `swarm memory list` shows the ids.")
    if len(rows) > 1:
        raise Refusal("ambiguous", f"{id} fits {', '.join(row['id'] for row in rows)}. Give the whole id.")
    return rows[0]


@tool("memory store", "worker")
def memory_store(session: Session, information: str, tags: list[str] | str | None = None) -> Result:
    """Save a decision, gotcha or root cause.

    Storing the same text again revalidates it. Text that looks like a credential is refused.

    Args:
        information: What the next person or agent should know, and why.
        tags: Words to find it by, separated by commas.

    Example:
        swarm memory store "Refresh tokens rotate on use: never retry a refresh" --tags auth,gotcha
    """
    store = session.store
    # The journal would mask them too late: the id is a hash of the text, and tags lose their capitals.
    information, tags = store.secrets.mask_data([information, tags])
    labels = checked_tags(information, [tags] if isinstance(tags, str) else tags or [])
    db, name = memories(store), id_of(information)
    old = db.execute(
        f"SELECT tags, extra FROM learning_memories WHERE id = ? AND {ALIVE}", (name,)
    ).fetchone()
    similar = None if old else _near_duplicate(db, information)
    data = {"information": information.strip(), "tags": labels, "at": store.now()}
    if old:
        data["tags"] = list(dict.fromkeys([*json.loads(old["tags"]), *labels]))[-MAX_TAGS:]
        data["extra"] = json.loads(old["extra"])
    store.record(STORE, name, data, session.name)
    return {"id": name} | ({"similar": similar} if similar else {})


def _near_duplicate(db: sqlite3.Connection, information: str) -> str | None:
    """Reported and never merged: one changed word can make the new memory a correction of the old."""
    terms = [any_of([term]) for term in keywords(information)]
    if not terms:
        return None
    # A few changed words leave one of four groups of words whole.
    groups = (" AND ".join(terms[start::4]) for start in range(min(len(terms), 4)))
    rows = db.execute(
        "SELECT id, content FROM learning_memories WHERE number IN"
        " (SELECT rowid FROM learning_memory_words WHERE words MATCH ? ORDER BY rank LIMIT 5)",
        (" OR ".join(groups),),
    ).fetchall()
    if not rows:
        return None

    from rapidfuzz import fuzz, process

    close = process.extractOne(
        information, dict(rows), scorer=fuzz.ratio, processor=str.lower, score_cutoff=85
    )
    return str(close[2]) if close else None


@tool("memory validate", "coordinator")
def memory_validate(session: Session, id: str) -> Result:
    """Confirm that a memory still holds.

    This restarts its decay.

    Args:
        id: The memory.

    Example:
        swarm memory validate mem-3f2a91c07b1e
    """
    name = find_row(memories(session.store), id)["id"]
    session.store.record(VALIDATE, name, {"at": session.store.now()}, session.name)
    return {"id": name, "validated": day(session.store.now())}


@tool("memory remove", "all")
def memory_remove(session: Session, id: str) -> Result:
    """Remove a wrong memory.

    Its text stays in the history of the state branch. `swarm hive redact` erases text from there.

    Args:
        id: The memory.

    Example:
        swarm memory remove mem-3f2a91c07b1e
    """
    name = find_row(memories(session.store), id)["id"]
    session.store.record(REMOVE, name, {"at": session.store.now()}, session.name)
    return {"removed": name}


@tool("memory prune", "people")
def memory_prune(session: Session, below: float = 0.1, dry_run: bool = False) -> Result:
    """Remove the memories that have faded.

    Args:
        below: The weight under which a memory goes. A new or revalidated one weighs 1.
        dry_run: List them and remove nothing.

    Example:
        swarm memory prune --dry-run
    """
    require_range("below", below, 0, 1)
    store, settings, now = session.store, read_settings(session.store.repo), session.store.now()
    rows = memories(store).execute(f"SELECT * FROM learning_memories WHERE {ALIVE} ORDER BY validated, id")
    faded = [row for row in rows.fetchall() if weight_of(store, settings, row) < below]
    with store.transaction():
        for row in () if dry_run else faded:
            store.record(REMOVE, row["id"], {"at": now}, session.name)
    shown = [
        {"id": row["id"], "validated": day(row["validated"]), "content": clip(row["content"], 80)}
        for row in faded[:50]
    ]
    return {"faded": len(faded), "removed": 0 if dry_run else len(faded), "oldest": shown}
