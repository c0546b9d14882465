"""The tokens that people make. Each fixes a name and a role, and only its hash is stored."""

import re
from typing import Literal
from unicodedata import normalize

from hive.database import Schema
from hive.errors import Refusal, did_you_mean, require_range
from hive.session import Session
from hive.store import Store
from hive.times import iso_seconds
from hive.tool import Result, tool
from mail import agents
from swarm.gateway.bearer import Bearer, hash_of, new_token

SCHEMA = Schema("swarm.gateway.migrations", 1, name="swarm.cluster.migrations")
PAGE = 100

_ID_LENGTH = 8
_OF_A_RUN = re.compile(r"r-[0-9a-f]{6}(\..*)?", re.IGNORECASE)

TokenRole = Literal["worker", "coordinator", "all"]


def bearer_of(store: Store, token: str) -> Bearer | None:
    query = "SELECT name, role FROM tokens WHERE hash = ? AND (expires IS NULL OR expires > ?)"
    row = store.tables(SCHEMA).execute(query, (hash_of(token), store.now())).fetchone()
    return Bearer(*row) if row else None


@tool("token create", "people")
def token_create(
    session: Session, name: str, role: TokenRole = "worker", days: float | None = None
) -> Result:
    """Make a token with which an agent can call `swarm mcp --http`. It is shown this once.

    Args:
        name: The agent's name. Whoever has the token acts under it, and under no other.
        role: Which tools it may call. To claim and close cells, an agent needs coordinator.
        days: When it ends by itself. By default, never.

    Example:
        swarm token create reviewer --role coordinator --days 30
    """
    store, name = session.store, agents.valid_name(name)
    if days is not None:
        require_range("days", days, 0.00001, 36_500)
    known = agents.find(store, name)
    if (
        _OF_A_RUN.fullmatch(name)
        or name.casefold() == store.repo.user.casefold()
        or (known and known["person"])
    ):
        raise Refusal("invalid", f"{name!r} is a person's or a run's name. Give the agent one of its own.")
    db, token, now = store.tables(SCHEMA), new_token(), store.now()
    with store.transaction():
        name = agents.register(store, name, person=False)  # so that mail can wait for its first call
        row = (hash_of(token), name, role, now, days and now + days * 86_400)
        db.execute("INSERT INTO tokens (hash, name, role, created, expires) VALUES (?, ?, ?, ?, ?)", row)
    return {"id": hash_of(token)[:_ID_LENGTH], "name": name, "role": role, "token": token}


@tool("token list", "people")
def token_list(session: Session, offset: int = 0) -> Result:
    """The tokens that work now, oldest first.

    Args:
        offset: The `next` of the page before.

    Example:
        swarm token list
    """
    store, start = session.store, max(offset, 0)
    query = "SELECT * FROM tokens WHERE expires IS NULL OR expires > ? ORDER BY created"
    rows = store.tables(SCHEMA).execute(query, (store.now(),)).fetchall()
    listed = [
        {
            "id": row["hash"][:_ID_LENGTH],
            "name": row["name"],
            "role": row["role"],
            "created": iso_seconds(row["created"]),
            "ends": iso_seconds(row["expires"]) if row["expires"] else "never",
        }
        for row in rows[start : start + PAGE]
    ]
    return {"tokens": listed, "total": len(rows), "next": start + PAGE if start + PAGE < len(rows) else None}


@tool("token revoke", "people")
def token_revoke(session: Session, token: str) -> Result:
    """End a token at once, in every server. Its agent's claims and holds stay until they lapse.

    Args:
        token: Its id, the token itself, or an agent's name for all of that agent's tokens.

    Example:
        swarm token revoke reviewer
    """
    db, text = session.store.tables(SCHEMA), normalize("NFC", token.strip())
    query = f"""DELETE FROM tokens
        WHERE hash = ?1 OR substr(hash, 1, {_ID_LENGTH}) = lower(?2) OR name = ?2 COLLATE NOCASE"""
    if revoked := db.execute(query, (hash_of(text), text)).rowcount:
        return {"revoked": revoked}
    hint = did_you_mean(text[:80], (row[0] for row in db.execute("SELECT DISTINCT name FROM tokens")))
    raise Refusal("not_found", f"No token has that id or name.{hint} `swarm token list` shows them.")
