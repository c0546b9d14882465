"""Changing a cell's fields and links."""

from typing import Any, Literal, get_args

from hive.cells.cell import BLOCKING, SETTABLE_STATUSES, TYPES, CellType, SettableStatus, State, links_of
from hive.cells.changes import catch_up_with_time, edit, record, reply
from hive.cells.cycles import refuse_cycle
from hive.cells.inputs import (
    MAX_TEXT,
    MAX_TITLE,
    clean_files,
    clean_list,
    clean_title,
    require_choice,
    require_count,
)
from hive.cells.lookup import find, resolve_id
from hive.cells.ownership import refuse_if_owned
from hive.cells.replay import COMMENT
from hive.cells.status import claim, require_control, status_fields
from hive.errors import Refusal, require_range, require_text
from hive.journal.operation import LAST_SECOND
from hive.session import Session
from hive.store import Store
from hive.times import iso, micros, parse_when
from hive.tool import Arguments, Result, tool

LinkType = Literal["blocks", "related", "discovered-from", "duplicates", "supersedes"]


def _closes(arguments: Arguments) -> bool:
    return arguments.get("status") == "closed"


def _claiming_only_for_itself(session: Session, arguments: Arguments) -> Arguments:
    if assignee := arguments.get("assignee"):
        status = arguments.get("status") or find(session.store, arguments["id"])["status"]
        if status == "in_progress":  # whoever such a cell is assigned to holds its claim
            session.require_own_claim(assignee, "Give status open, and let the assignee claim it.")
    return arguments


@tool(
    "hive update",
    "coordinator",
    acts=True,
    several=True,
    closes=_closes,
    with_token=_claiming_only_for_itself,
)
def hive_update(
    session: Session,
    id: str,
    title: str | None = None,
    description: str | None = None,
    status: SettableStatus | None = None,
    priority: int | None = None,
    add_labels: list[str] | None = None,
    remove_labels: list[str] | None = None,
    add_depends_on: list[str] | None = None,
    remove_depends_on: list[str] | None = None,
    comment: str | None = None,
    type: CellType | None = None,
    parent_id: str | None = None,
    assignee: str | None = None,
    files: list[str] | None = None,
) -> Result:
    """Change a cell or comment on it.

    All of the changes are made, or none.

    Args:
        id: The cell.
        title: A new title.
        description: A new description.
        status: A new status. in_progress claims the cell.
        priority: 0 (most urgent) to 4.
        add_labels: A label to add.
        remove_labels: A label to remove.
        add_depends_on: A cell that must close first.
        remove_depends_on: A cell to stop waiting for.
        comment: A comment to add.
        type: A new kind.
        parent_id: A new parent, or "" for none.
        assignee: Who should do it, or "" for nobody.
        files: A path or glob. Those given replace the cell's list.

    Example:
        swarm hive update hv-4k2 --priority 0 --add-labels security --comment "Seen in production"
    """
    store = session.store
    fields = _checked(title, description, priority, type, assignee)
    if files is not None:
        fields["files"] = clean_files(store, "files", files)
    if status is not None:
        require_choice("status", status, SETTABLE_STATUSES)
    if comment:
        require_text("comment", comment, MAX_TEXT)
    with store.transaction():
        catch_up_with_time(store)
        cell = find(store, id)
        if parent_id is not None:
            fields["parent_id"] = resolve_id(store, parent_id) if parent_id else None
        waits = [f"blocks {resolve_id(store, one)}" for one in clean_list("add_depends_on", add_depends_on)]
        unwanted = clean_list("remove_depends_on", remove_depends_on)
        dropped = [link for one in unwanted for link in _links_to(store, cell, one, BLOCKING)]
        labels = {label.lower() for label in clean_list("remove_labels", remove_labels)}
        claims = status == "in_progress" and fields.get("assignee", session.name) == session.name
        if claims:
            fields.pop("assignee", None)
        elif status not in (None, cell["status"]) or "assignee" in fields:
            require_control(session, cell)
            fields = status_fields(cell, status or cell["status"]) | fields
        kept = {label.lower() for label in cell.get("labels", ())} - labels
        new = [label for label in clean_list("add_labels", add_labels) if label.lower() not in kept]
        add = {"labels": new, "links": waits}
        remove = {
            "labels": [one for one in cell.get("labels", ()) if one.lower() in labels],
            "links": dropped,
        }
        cell = _edit_within_limits(session, cell, fields, add, remove)
        if claims:
            cell = _resume(session, cell)
        if comment:
            cell = record(session, COMMENT, cell["id"], {"text": comment})
        return reply(session, cell)


def _checked(
    title: str | None,
    description: str | None,
    priority: int | None,
    type: str | None,
    assignee: str | None,
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if title is not None:
        fields["title"] = clean_title(title)
    if description is not None:
        require_text("description", description, MAX_TEXT, blank=True)
        fields["description"] = description
    if priority is not None:
        require_range("priority", priority, 0, 4)
        fields["priority"] = priority
    if type is not None:
        require_choice("type", type, TYPES)
        fields["issue_type"] = type
    if assignee is not None:
        require_text("assignee", assignee, MAX_TITLE, blank=True)
        fields["assignee"] = assignee.strip() or None
    return fields


def _resume(session: Session, cell: State) -> State:
    """Claim the cell. Setting a blocked one in progress says that the block is over."""
    if cell["status"] == "blocked":
        refuse_if_owned(session.store, cell["id"], session.name)
        cell = edit(session, cell, {"status": "open"})
    return claim(session, cell)


def _edit_within_limits(
    session: Session,
    cell: State,
    fields: dict[str, Any],
    add: dict[str, list[str]],
    remove: dict[str, list[str]],
) -> State:
    after = edit(session, cell, fields, add, remove)
    for name, added in add.items():
        if added:
            require_count(f"The cell's list of {name}", len(after[name]))
    adds_wait = any(link.startswith("blocks ") for link in add.get("links", ()))
    if after is not cell and (adds_wait or fields.get("parent_id")):
        refuse_cycle(session.store.db, cell["id"])
    return after


def _links_to(store: Store, cell: State, text: str, kinds: tuple[str, ...] | None) -> list[str]:
    """A link's target may be deleted, or not be a cell at all, so its exact text comes first."""
    links = links_of(cell)
    id = text if any(target == text for _, target in links) else find(store, text, deleted=True)["id"]
    return [f"{kind} {target}" for kind, target in links if target == id and (not kinds or kind in kinds)]


@tool("hive link", "all", acts=True, positional=("id", "target"))
def hive_link(session: Session, id: str, target: str, type: LinkType = "blocks") -> Result:
    """Link a cell to another. With blocks, id waits for target.

    The other types are notes: id is related to, was discovered from, duplicates or supersedes target.

    Args:
        id: The cell that holds the link.
        target: The cell that it points to.
        type: The kind of link.

    Example:
        swarm hive link hv-4k2 hv-9xm --type discovered-from
    """
    store = session.store
    require_choice("type", type, get_args(LinkType))
    with store.transaction():
        cell, other = find(store, id), resolve_id(store, target)
        if other == cell["id"]:
            raise Refusal("invalid", f"A link from {other} to itself is a cycle. Name two different cells.")
        return reply(session, _edit_within_limits(session, cell, {}, {"links": [f"{type} {other}"]}, {}))


@tool("hive unlink", "all", acts=True)
def hive_unlink(session: Session, id: str, target: str, type: str | None = None) -> Result:
    """Remove a cell's links to another.

    Args:
        id: The cell that holds the link.
        target: The cell that it points to.
        type: Remove only the link of this kind.

    Example:
        swarm hive unlink hv-4k2 hv-9xm
    """
    with session.store.transaction():
        cell = find(session.store, id)
        links = _links_to(session.store, cell, target, (type.lower(),) if type else None)
        warning = f"It had no such link to {target}. `swarm hive show {cell['id']}` lists its links."
        return reply(session, edit(session, cell, remove={"links": links}), *([] if links else [warning]))


@tool("hive defer", "all", acts=True, several=True)
def hive_defer(session: Session, id: str, until: str) -> Result:
    """Keep a cell and its children out of the ready list until a date; "now" ends that.

    Args:
        id: The cell.
        until: 2030-01-31, 2030-01-31T09:00, tomorrow, a span such as 3d, or now.

    Example:
        swarm hive defer hv-4k2 2w
    """
    store = session.store
    moment = 0 if until.strip().lower() == "now" else parse_when(until, store.now())
    if moment and moment <= micros(store.now()):
        raise Refusal("invalid", f"{iso(moment)} has passed. Give a later date, or `now` to end a deferral.")
    if moment >= micros(LAST_SECOND - 365 * 86_400):
        step = "Give a nearer date, or set the cell's status to blocked."
        raise Refusal("invalid", f"{until} is too far away to store. {step}")
    with store.transaction():
        return reply(session, edit(session, find(store, id), {"defer_until": moment}))
