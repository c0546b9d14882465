"""Why a cell is not ready."""

from collections.abc import Iterator

from hive.cells import index
from hive.cells.cell import CLOSED, State, status_of
from hive.cells.cycles import cycle_through, describe_cycle
from hive.cells.lookup import select
from hive.store import Store
from hive.times import iso, micros

MAX_NAMED = 10


def blockers_of(store: Store, cell: State, *, stacking: bool = False) -> list[str]:
    """One sentence for each thing that holds back the cell or an ancestor.

    With `stacking`, a cell whose pull request is open does not count.
    """
    reasons = []
    for holder in self_and_ancestors(store, cell):
        who = "It" if holder is cell else f"Its ancestor {holder['id']}"
        if holder["status"] == "blocked":
            reasons.append(f"{who} is marked blocked.")
        if holder.get("defer_until", 0) > micros(store.now()):
            reasons.append(f"{who} is deferred until {iso(holder['defer_until'])}.")
        if not holder.get("links"):
            continue
        waited = (
            f"WHERE id IN (SELECT target FROM cell_links WHERE cell = ? AND blocks) AND +stage < {CLOSED}"
        )
        if stacking:
            waited += " AND json_extract(state, '$.review.pull_request') IS NULL"
        for other in select(store, f"{waited} ORDER BY born LIMIT {MAX_NAMED}", holder["id"]):
            until = " That closes when its code lands." if other["status"] == "in_review" else ""
            reasons.append(f"{who} waits for {other['id']} ({status_of(other)}): {other['title']}.{until}")
    return reasons[:MAX_NAMED]


def awaited_children(store: Store, cell: State) -> list[str]:
    """One sentence for each unclosed child."""
    unclosed = f"WHERE parent_id = ? AND stage < {CLOSED} ORDER BY born LIMIT {MAX_NAMED}"
    return [
        f"It waits for its child {child['id']} ({status_of(child)}): {child['title']}."
        for child in select(store, unclosed, cell["id"])
    ]


def why_not_ready(
    store: Store, cell: State, *, ignore_children: bool = False, stacking: bool = False
) -> list[str]:
    """Empty for a ready cell."""
    status = status_of(cell)
    if status in ("closed", "deleted"):
        return [f"It is {status}."]
    reasons = blockers_of(store, cell, stacking=stacking)
    if reasons and (cycle := cycle_through(store.db, cell["id"], CLOSED)):
        reasons.append(f"It is in a cycle: {describe_cycle(cycle)}. `swarm hive unlink` removes a link.")
    if status == "in_progress":
        reasons.insert(0, f"{cell.get('assignee') or 'Someone'} is working on it.")
    if status == "in_review":
        reasons.insert(0, "Its work is in review, and it closes when that lands.")
    if cell["issue_type"] == "epic":
        reasons.insert(0, "It is an epic, and only its subtasks are worked on.")
    elif not ignore_children:
        reasons += awaited_children(store, cell)
    return reasons


def self_and_ancestors(store: Store, start: State) -> Iterator[State]:
    seen = set()
    cell: State | None = start
    while cell and cell["id"] not in seen and not cell.get("deleted"):
        seen.add(cell["id"])
        yield cell
        cell = index.load(store.db, cell["parent_id"]) if cell.get("parent_id") else None
