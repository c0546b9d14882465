"""Who is here. Acting under a name registers it and is its heartbeat."""

import sqlite3
from unicodedata import normalize

from hive.errors import Refusal, require_text
from hive.session import Session
from hive.store import Store
from mail.schema import tables

HEARTBEAT_SECONDS = 20  # between two writes, so that reads stay reads
ACTIVE_SECONDS = 5 * 60
IDLE_SECONDS = 30 * 60
MAX_NAME = 64

EVERYONE = ("all", "@all", "*")
EPIC = "epic:"
USER = "user"


def valid_name(name: str) -> str:
    require_text("The agent name", name, MAX_NAME)
    name = normalize("NFC", name.strip())
    if not all(character.isalnum() or character in " ._-/@+#'()" for character in name):
        raise Refusal("invalid", f"{name!r} is no agent name. Use letters, digits, spaces and . _ - / @.")
    if name.lower() in (*EVERYONE, USER):
        raise Refusal("invalid", f"{name!r} has a meaning of its own in mail. Choose another agent name.")
    return name


def find(store: Store, name: str) -> sqlite3.Row | None:
    query = "SELECT * FROM mail_agents WHERE name = ?"
    row: sqlite3.Row | None = tables(store).execute(query, (normalize("NFC", name.strip()),)).fetchone()
    return row


def check_in(session: Session) -> str:
    """Register the caller, keep its claims alive, and return its name as it was first spelt."""
    store, now = session.store, session.store.now()
    known = find(store, session.name)
    present = known and not known["retired"] and not known["idle_until"]
    if known and present and 0 <= now - known["last_seen"] < HEARTBEAT_SECONDS:
        return str(known["name"])

    from hive.cells.leases import renew_claims

    with store.transaction():
        name = register(
            store, valid_name(session.agent) if session.agent else session.name, not session.agent
        )
        revive = "UPDATE mail_agents SET last_seen = ?, retired = 0, idle_until = 0 WHERE name = ?"
        tables(store).execute(revive, (now, name))
        renew_claims(store, name)
    return name


def register(store: Store, name: str, person: bool) -> str:
    """Give a name a mailbox, without saying that its owner is here."""
    if known := find(store, name):
        return str(known["name"])
    name = normalize("NFC", name.strip())
    tables(store).execute(
        "INSERT OR IGNORE INTO mail_agents (name, person, last_seen) VALUES (?, ?, 0)", (name, person)
    )
    return name


def mark_idle(store: Store, name: str, seconds: float) -> None:
    """Note that an agent has ended its turn, and can be woken for this long."""
    tables(store).execute(
        "UPDATE mail_agents SET idle_until = ? WHERE name = ?", (store.now() + seconds, name)
    )


def status_of(agent: sqlite3.Row, now: float) -> str:
    silent = now - agent["last_seen"]
    if agent["retired"] or (silent > IDLE_SECONDS and agent["idle_until"] < now):
        return "offline"
    return "idle" if agent["idle_until"] or silent > ACTIVE_SECONDS else "active"
