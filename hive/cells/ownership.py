"""A run owns its cells, which keeps everyone else from moving them.

Ownership is local to this clone, and is stored in the table `custody`.
"""

from collections.abc import Iterable
from typing import Any

from hive.cells.cell import whole
from hive.cells.changes import edit
from hive.cells.inputs import require_choice
from hive.cells.lookup import find, resolve_id
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store

READY = "ready_at = 0 AND id NOT IN (SELECT cell FROM custody)"  # what `hive start` offers


def take_ownership(store: Store, ids: Iterable[str], owner: str) -> None:
    """All of the cells, or none if another owner has one."""
    db = store.tables()
    with store.transaction():
        cells = [resolve_id(store, id) for id in ids]
        for id in cells:
            refuse_if_owned(store, id, owner)
        db.executemany("INSERT OR IGNORE INTO custody VALUES (?, ?)", [(id, owner) for id in cells])


def end_ownership(store: Store, owner: str) -> None:
    db = store.tables()
    with store.transaction():
        db.execute("DELETE FROM custody WHERE owner = ?", (owner,))


def owner_of(store: Store, id: str) -> str | None:
    row = store.tables().execute("SELECT owner FROM custody WHERE cell = ?", (id,)).fetchone()
    return row[0] if row else None


def count_ready_but_owned(store: Store, where: str = "1") -> int:
    """How many cells only a run may start. `cell_counts` has them as ready."""
    query = f"SELECT count(*) FROM custody CROSS JOIN cells ON id = cell WHERE ready_at = 0 AND {where}"
    return int(store.tables().execute(query).fetchone()[0])


def refuse_if_owned(store: Store, id: str, name: str) -> None:
    owner = owner_of(store, id)
    if owner not in (None, name):
        raise Refusal(
            "conflict",
            f"{id} belongs to the run {owner}, which alone changes its status. "
            "`swarm orchestrate status` shows the run. You can still comment on the cell.",
            holder=owner,
        )


def assign(session: Session, id: str, assignee: str | None, status: str) -> dict[str, Any]:
    """The owner's way to move a cell: no readiness check, and no lease."""
    require_choice("status", status, ("in_progress", "open", "blocked"))
    store = session.store
    with store.transaction():
        cell = find(store, id, deleted=True)
        refuse_if_owned(store, cell["id"], session.name)
        if owner_of(store, cell["id"]) is None:
            raise Refusal("forbidden", f"{session.name} does not own {cell['id']}. Take ownership first.")
        return whole(edit(session, cell, {"status": status, "assignee": assignee}))
