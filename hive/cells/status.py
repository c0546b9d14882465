"""Claiming, releasing, closing, reopening and deleting."""

from typing import Any

from hive.cells.blockers import awaited_children, why_not_ready
from hive.cells.cell import CLOSED, DELETED, State
from hive.cells.changes import catch_up_with_time, edit, record, reply
from hive.cells.inputs import MAX_TEXT
from hive.cells.landing.noticing import notice_landings
from hive.cells.landing.prerequisites import prerequisites_of, why_missing
from hive.cells.leases import renew_claims, start_lease
from hive.cells.lookup import find, select
from hive.cells.ownership import READY, owner_of, refuse_if_owned
from hive.cells.replay import CLAIM
from hive.errors import Refusal, require_text
from hive.session import Session
from hive.tool import Result, tool

_BEST_READY = f"WHERE {READY} AND coalesce(assignee, ?1) = ?1 ORDER BY priority, born LIMIT 1"


@tool("hive start", "coordinator", acts=True, positional=("id",))
def hive_start(session: Session, id: str | None = None) -> Result:
    """Claim a cell; with no id, the best ready one.

    An agent's claim lapses after an hour in which it calls no tool. A person's does not lapse.

    Args:
        id: The cell. Without it, the most urgent ready cell that is not assigned to someone else.

    Example:
        swarm hive start
    """
    store = session.store
    notice_landings(session)
    with store.transaction():
        renew_claims(store, session.name)
        catch_up_with_time(store)
        found = [find(store, id)] if id is not None else select(store, _BEST_READY, session.name)
        if not found:
            step = "`swarm hive blocked` shows what is waiting, and for what."
            raise Refusal("not_ready", f"No cell is ready and free to claim. {step}")
        cell = claim(session, found[0])
    lacking = filter(None, (why_missing(store, need, "HEAD") for need in prerequisites_of(store, cell["id"])))
    return reply(session, cell, *(awaited_children(store, cell) if id else ()), *lacking)


def claim_stacked(session: Session, id: str) -> Result:
    """Claim a cell that is ready, or that waits only for open pull requests."""
    with session.store.transaction():
        catch_up_with_time(session.store)
        return reply(session, claim(session, find(session.store, id), stacking=True))


def claim(session: Session, cell: State, *, stacking: bool = False) -> State:
    store, id = session.store, cell["id"]
    refuse_if_owned(store, id, session.name)
    if cell["status"] == "in_progress" and (holder := cell.get("assignee")):
        if holder == session.name:
            return cell
        raise _held(cell, "`swarm hive ready` lists cells that are free.")
    is_ready = store.db.execute("SELECT 1 FROM cells WHERE id = ? AND ready_at = 0", (id,)).fetchone()
    # An imported cell may be in progress with no holder. It can be claimed as if it were open.
    as_if_open = cell | {"status": "open"} if cell["status"] == "in_progress" else cell
    if not is_ready and (
        reasons := why_not_ready(store, as_if_open, ignore_children=True, stacking=stacking)
    ):
        raise Refusal(
            "not_ready", f"{id} is not ready. {' '.join(reasons)} `swarm hive ready` lists what is."
        )
    cell = record(session, CLAIM, id, {"leased": True} if session.agent else {})
    start_lease(store, id)
    return cell


def require_control(session: Session, cell: State, *, force: bool = False) -> None:
    """Refuse to move a cell that a run holds, or, for an agent, one that someone else has claimed."""
    store = session.store
    refuse_if_owned(store, cell["id"], session.name)
    is_anothers = cell["status"] == "in_progress" and cell.get("assignee") not in (None, session.name)
    if is_anothers and session.agent and not force and not owner_of(store, cell["id"]):
        raise _held(cell, "Ask them, or if they are gone, use force with hive_close or hive_release.")


def _held(cell: State, step: str) -> Refusal:
    return Refusal(
        "conflict", f"{cell['id']} is claimed by {cell['assignee']}. {step}", holder=cell["assignee"]
    )


def status_fields(cell: State, status: str) -> dict[str, Any]:
    """An open cell is anyone's to take, so going back to open drops the assignee."""
    reopens = status == "open" and cell["status"] != "open"
    return {"status": status, "assignee": None} if reopens else {"status": status}


@tool("hive close", "coordinator", acts=True, several=True, closes=lambda arguments: True)
def hive_close(session: Session, id: str, reason: str, force: bool = False) -> Result:
    """Close a cell.

    Closing it again changes nothing.

    Args:
        id: The cell.
        reason: What was done, or why it will not be.
        force: As an agent, close a cell that someone else has claimed.

    Example:
        swarm hive close hv-4k2 "Fixed by checking the token's expiry"
    """
    store = session.store
    require_text("reason", reason, MAX_TEXT, blank=True)
    db = store.tables()
    with store.transaction():
        catch_up_with_time(store)
        cell = find(store, id, deleted=owner_of(store, id) is not None)
        require_control(session, cell, force=force)
        if cell["status"] != "closed":
            cell = edit(session, cell, {"status": "closed", "close_reason": reason})
        query = f"SELECT count(*) FROM cells WHERE parent_id = ? AND stage < {CLOSED}"
        left = db.execute(query, (cell["id"],)).fetchone()[0]
        warning = f"{left} of its children are not closed. `swarm hive tree {cell['id']}` shows them."
        return reply(session, cell, *([warning] if left else []))


@tool("hive release", "all", acts=True, several=True)
def hive_release(session: Session, id: str, force: bool = False) -> Result:
    """Give up a claim, so that the cell is open again.

    Args:
        id: The cell.
        force: As an agent, end someone else's claim.

    Example:
        swarm hive release hv-4k2
    """
    with session.store.transaction():
        cell = find(session.store, id)
        require_control(session, cell, force=force)
        if cell["status"] == "in_progress":
            cell = edit(session, cell, status_fields(cell, "open"))
        return reply(session, cell)


@tool("hive reopen", "all", acts=True, several=True)
def hive_reopen(session: Session, id: str) -> Result:
    """Reopen a cell that is closed, blocked or in review, or restore a deleted one.

    Args:
        id: The cell. A deleted one needs its full id.

    Example:
        swarm hive reopen hv-4k2
    """
    with session.store.transaction():
        cell = find(session.store, id, deleted=True)
        require_control(session, cell)
        return reply(session, edit(session, cell, status_fields(cell, "open") | {"deleted": False}))


@tool("hive delete", "all", acts=True, several=True)
def hive_delete(session: Session, id: str, children: bool = False) -> Result:
    """Delete a cell. Its history stays, and hive_reopen restores it.

    Cells that waited for it no longer do. To remove text for good, use `swarm hive redact`.

    Args:
        id: The cell.
        children: Also delete everything under it.

    Example:
        swarm hive delete hv-4k2
    """
    store = session.store
    with store.transaction():
        top = find(store, id, deleted=True)
        doomed, queue = {top["id"]: top}, [top["id"]]
        while queue:
            for child in select(store, f"WHERE parent_id = ? AND stage < {DELETED}", queue.pop()):
                if not children:
                    step = "Move or delete them first, or pass --children to delete them too."
                    raise Refusal("conflict", f"{top['id']} has children. {step}")
                if child["id"] not in doomed:
                    doomed[child["id"]] = child
                    queue.append(child["id"])
        for cell in doomed.values():
            require_control(session, cell)
        for cell in doomed.values():
            released = status_fields(cell, "open") if cell["status"] == "in_progress" else {}
            edit(session, cell, released | {"deleted": True})
    return {"id": top["id"], "deleted": len(doomed)}
