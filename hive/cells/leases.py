"""How long an agent's claim lasts. Hooks import this module, so it stays light."""

from typing import Any

from hive.cells.cell import IN_PROGRESS, whole
from hive.journal.operation import from_json
from hive.store import Store

LEASE_SECONDS = 3_600


def claims_of(store: Store, name: str) -> list[dict[str, Any]]:
    """The cells that `name` has in progress, oldest first."""
    query = f"SELECT state FROM cells WHERE assignee = ? AND stage = {IN_PROGRESS} ORDER BY born"
    return [whole(from_json(state)) for (state,) in store.tables().execute(query, (name,))]


def has_claims(store: Store, name: str) -> bool:
    query = f"SELECT 1 FROM cells WHERE assignee = ? AND stage = {IN_PROGRESS}"
    return store.tables().execute(query, (name,)).fetchone() is not None


def renew_claims(store: Store, name: str) -> None:
    """A heartbeat, which stays in this clone. It writes nothing for an agent with no claim."""
    db = store.tables()
    expires = store.now() + LEASE_SECONDS
    stale = "holder = ? AND expires < ?"
    if db.execute(f"SELECT 1 FROM leases WHERE {stale}", (name, expires - 1)).fetchone():
        with store.transaction():
            db.execute(f"UPDATE leases SET expires = ? WHERE {stale}", (expires, name, expires))


def start_lease(store: Store, id: str) -> None:
    store.db.execute("UPDATE leases SET expires = ? WHERE cell = ?", (store.now() + LEASE_SECONDS, id))


def lapse_claims(store: Store) -> None:
    """Reopen the cells whose holders have gone quiet."""
    db = store.tables()
    query = (
        "SELECT cell, claim, holder FROM leases WHERE expires <= ? AND cell NOT IN (SELECT cell FROM custody)"
    )
    if db.execute(query, (store.now(),)).fetchone():
        with store.transaction():
            due = db.execute(query, (store.now(),)).fetchall()
            store.record_many(("cell.lapse", cell, {"claim": claim}, holder) for cell, claim, holder in due)
