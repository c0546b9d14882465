"""The tools for arriving, seeing who else is here, and leaving."""

from hive.errors import require_text
from hive.session import Session
from hive.store import Store
from hive.times import iso_seconds
from hive.tool import Result, tool
from mail import agents
from mail.reservations import holds
from mail.schema import tables

MAX_TASK = 2_000
PAGE = 20
SHOWN = 5  # holds and cells of each agent


@tool("mail init", "worker", acts=True, positional=("agent_name",), joins=True)
def swarmmail_init(session: Session, agent_name: str | None = None, task_description: str = "") -> Result:
    """Join under a name.

    Optional: acting under a name registers it too. Over MCP the name becomes the connection's default.

    Args:
        agent_name: The name that others will write to.
        task_description: What you are working on.
    Example:
        swarm mail init reviewer --task-description "Review the login form"
    """
    require_text("task_description", task_description, MAX_TASK, blank=True)
    db = tables(session.store)
    with session.store.transaction():
        name = agents.check_in(session.acting_as(agent_name))
        if task_description:
            task = session.store.secrets.mask(task_description)
            db.execute("UPDATE mail_agents SET task = ? WHERE name = ?", (task, name))
    return {"agent_name": name}


@tool("mail agents", "coordinator")
def swarmmail_agents(session: Session, offset: int = 0) -> Result:
    """Who is here.

    Each agent with its task, cells and holds. Those who are offline come last.

    Args:
        offset: The `next` of the page before.
    Example:
        swarm mail agents
    """
    from hive.cells.leases import claims_of

    store, now = session.store, session.store.now()
    rows = tables(store).execute("SELECT * FROM mail_agents ORDER BY last_seen DESC, name").fetchall()
    listed = sorted(rows, key=lambda row: agents.status_of(row, now) == "offline")
    start = max(offset, 0)
    page = []
    for row in listed[start : start + PAGE]:
        held = holds.held_by(store, row["name"])
        page.append(
            {
                "name": row["name"],
                "status": agents.status_of(row, now),
                "task": row["task"][:200],
                "cells": [cell["id"] for cell in claims_of(store, row["name"])[:SHOWN]],
                "holds": [hold.pattern for hold in held[:SHOWN]],
                "holds_total": len(held),
                "unread": row["unread"],
                "last_seen": iso_seconds(row["last_seen"]) if row["last_seen"] else None,
            }
        )
    more = start + PAGE < len(listed)
    return {"agents": page, "total": len(listed), "next": start + PAGE if more else None}


def retire(store: Store, name: str) -> None:
    """Mark an agent as offline, and end its holds and its places in line. A runner calls this."""
    db = tables(store)
    with store.transaction():
        db.execute("DELETE FROM mail_holds WHERE agent = ?", (name,))
        db.execute("DELETE FROM mail_waiters WHERE agent = ?", (name,))
        db.execute("UPDATE mail_agents SET retired = 1 WHERE name = ?", (name,))
