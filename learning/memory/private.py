"""Lessons that quote the person. In this clone they are memories like any other, but no sync shares them."""

import json
from collections.abc import Callable
from typing import Any

from hive.database import Schema
from hive.journal import log
from hive.store import Operation, Store

SCHEMA = Schema("learning.memory.migrations", 1)
KINDS = ("answer", "correction")
IS_SHARED = "stored NOT GLOB '-private*'"  # a condition on a row of learning_memories


def keep(store: Store, id: str, data: dict[str, Any]) -> None:
    store.tables(SCHEMA).execute(
        "REPLACE INTO private_lessons (id, data) VALUES (?, ?)", (id, json.dumps(data))
    )


def unapplied(store: Store, kind: str) -> list[Operation]:
    """Each sorts as an import does, so whatever the journal says of the same memory overrules it."""
    rows = store.tables(SCHEMA).execute(
        "SELECT printf('private%012d', number) AS clock, id, data FROM private_lessons AS own"
        " WHERE NOT EXISTS (SELECT 1 FROM learning_memories WHERE id = own.id AND stored >= '-' || clock)"
    )
    return [
        Operation(clock, 0, kind, id, "", json.loads(data) | {"imported": True}) for clock, id, data in rows
    ]


def mask_lessons(store: Store, mask: Callable[[str], str]) -> int:
    """Returns how many rows changed. Call it in a transaction."""
    db, changed = store.tables(SCHEMA), 0
    for id, stored in db.execute("SELECT id, data FROM private_lessons").fetchall():
        data = json.loads(stored)
        origin = data["extra"]["lesson"]
        data["information"], origin["topic"] = mask(data["information"]), mask(origin["topic"])
        if data != json.loads(stored):
            keep(store, id, data)
            changed += 1
    if changed:
        log.reset_followers(db)
    return changed
