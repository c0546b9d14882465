"""Storing a run's lessons, each only once."""

import sqlite3
from typing import NamedTuple

from hive.session import Session
from learning.memory import private
from learning.memory.lessons import Origin, origin_of
from learning.memory.notes import ALIVE, STORE, id_of, memories, store_privately
from learning.words import any_of, keywords

SAME_FAILURE = 90  # how alike two causes are, out of 100


class Lesson(NamedTuple):
    kind: str
    topic: str
    text: str  # free of credentials, and whole without its run
    files: dict[str, list[str]]  # `sample_of` each, before the run and after it


def keep_lesson(session: Session, run: str, lesson: Lesson, *, dry_run: bool = False) -> bool:
    """Returns whether it is new. What a person has removed, or has stored in these words, stays as it is."""
    store = session.store
    db, name, now = memories(store), id_of(lesson.text), store.now()
    if old := db.execute("SELECT * FROM learning_memories WHERE id = ?", (name,)).fetchone():
        origin = origin_of(old)
        if old["stored"] <= old["removed"] or origin is None or origin.run == run:
            return False
    if dry_run:
        return True

    def record(id: str, text: str, origin: Origin) -> None:
        data = {"information": text, "tags": [origin.kind, origin.run], "at": now}
        data["extra"] = {"lesson": origin._replace(at=now)._asdict()}
        shared = f"SELECT 1 FROM learning_memories WHERE id = ? AND {ALIVE} AND {private.IS_SHARED}"
        if origin.kind in private.KINDS and not db.execute(shared, (id,)).fetchone():
            store_privately(store, id, data)
        else:
            store.record(STORE, id, data, session.name)

    for row, earlier in _on_the_same_topic(db, lesson):
        if row["id"] != name:
            record(row["id"], row["content"], earlier._replace(is_replaced=True))
    record(name, lesson.text, Origin(run, lesson.kind, lesson.topic[:300], lesson.files))
    return True


def _on_the_same_topic(db: sqlite3.Connection, lesson: Lesson) -> list[tuple[sqlite3.Row, Origin]]:
    if not (terms := keywords(lesson.topic)):
        return []
    rows = db.execute(
        f"SELECT * FROM learning_memories WHERE {ALIVE} AND number IN"
        " (SELECT rowid FROM learning_memory_words(?) ORDER BY rank LIMIT 20)",
        (any_of(terms),),
    )
    return [
        (row, origin)
        for row in rows.fetchall()
        if (origin := origin_of(row))
        and not origin.is_replaced
        and origin.kind == lesson.kind
        and (origin.files.keys() & lesson.files.keys() or not (origin.files or lesson.files))
        and _is_same(origin.topic, lesson)
    ]


def _is_same(topic: str, lesson: Lesson) -> bool:
    """A failure's output differs from run to run, but one changed name makes a decision another one."""
    from rapidfuzz import fuzz

    if lesson.kind == "failure":
        return fuzz.ratio(topic, lesson.topic[:300]) >= SAME_FAILURE
    return keywords(topic, 300) == keywords(lesson.topic[:300], 300)
