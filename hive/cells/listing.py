"""Lists and counts of cells."""

from typing import Any

from hive.cells.blockers import why_not_ready
from hive.cells.cell import BLOCKED, CLOSED, DELETED, OPEN, STAGES, STATUSES, TYPES, CellType, Status, brief
from hive.cells.changes import catch_up_with_time, with_warnings
from hive.cells.inputs import require_choice
from hive.cells.landing.noticing import notice_landings
from hive.cells.lookup import resolve_id, select
from hive.cells.ownership import READY, count_ready_but_owned
from hive.cells.search import match_expression, update_text_index
from hive.errors import Refusal, did_you_mean, require_range
from hive.journal.operation import from_json
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

MAX_LISTED = 1_000
_ORDER = "stage, priority, born"


@tool("hive query", "worker", positional=("text",))
def hive_query(
    session: Session,
    status: Status | None = None,
    type: CellType | None = None,
    parent_id: str | None = None,
    label: str | None = None,
    text: str | None = None,
    ready: bool = False,
    limit: int = 20,
    cursor: str | None = None,
    assignee: str | None = None,
) -> Result:
    """Find cells.

    Cells in review and in progress come first, then open, blocked and closed ones, each by priority and then
    oldest. With text, the best match comes first.

    Args:
        status: Only cells with this status.
        type: Only cells of this kind.
        parent_id: Only this cell's children.
        label: Only cells with this label.
        text: Words to find in titles, descriptions, labels, comments and handoffs.
        ready: Only cells that can be started now.
        limit: How many to list.
        cursor: The `next` of the page before.
        assignee: Only cells assigned to this name.

    Example:
        swarm hive query "login token" --status open
    """
    counted = _counted_filters(status, type, DELETED)
    return _find(session, counted, parent_id, label, assignee, limit, cursor, text, ready, bool(status))


@tool("hive list", "people")
def hive_list(
    session: Session,
    status: Status | None = None,
    type: CellType | None = None,
    parent_id: str | None = None,
    label: str | None = None,
    assignee: str | None = None,
    all: bool = False,
    limit: int = 50,
    cursor: str | None = None,
) -> Result:
    """List the unclosed cells.

    Cells in review and in progress come first, then open and blocked ones, each by priority and then oldest.

    Args:
        status: Only cells with this status.
        type: Only cells of this kind.
        parent_id: Only this cell's children.
        label: Only cells with this label.
        assignee: Only cells assigned to this name.
        all: List closed cells too.
        limit: How many to list.
        cursor: The `next` of the page before.

    Example:
        swarm hive list --type bug
    """
    counted = _counted_filters(status, type, DELETED if all else CLOSED)
    return _find(session, counted, parent_id, label, assignee, limit, cursor, one_stage=bool(status))


def _find(
    session: Session,
    counted: list[str],
    parent_id: str | None,
    label: str | None,
    assignee: str | None,
    limit: int,
    cursor: str | None,
    text: str | None = None,
    ready: bool = False,
    one_stage: bool = False,
) -> Result:
    store = session.store
    require_range("limit", limit, 1, MAX_LISTED)
    catch_up_with_time(store)
    notice_landings(session)
    tests, values = field_filters(store, parent_id, label, assignee)
    # With another filter to narrow by, `+` keeps SQLite from walking the whole order instead.
    where = " AND ".join([*(f"+{test}" if tests or text or ready else test for test in counted), *tests])
    where += f" AND {READY}" if ready else ""
    source = "cells"
    if text:
        update_text_index(store)
        source = "cell_text CROSS JOIN cells ON number = cell_text.rowid"
        where, values = f"{where} AND cell_text MATCH ?", [*values, match_expression(text)]
    if values:
        total = store.db.execute(f"SELECT count(*) FROM {source} WHERE {where}", values).fetchone()[0]
    else:
        total = count_cells(store, " AND ".join([*counted, "ready"] if ready else counted))
        total -= count_ready_but_owned(store, " AND ".join(counted)) if ready else 0
    if text:
        rows, following = _best_matches(store, f"{source} WHERE {where}", values, limit, cursor)
    else:
        order = "priority, born" if ready or one_stage else _ORDER
        rows, following = _page(store, where, values, order, limit, cursor) if total else ([], None)
    result = {"cells": [brief(from_json(row[0])) for row in rows], "total": total, "next": following}
    return with_warnings(session, result, *(_label_hint(store, label) if label and not total else ()))


def _counted_filters(status: str | None, type: str | None, below_stage: int) -> list[str]:
    """The filters for which `cell_counts` has totals."""
    tests = [f"stage < {below_stage}"]
    if status:
        require_choice("status", status, STATUSES)
        tests = [f"stage = {STAGES[status]}"]
    if type:
        require_choice("type", type, TYPES)
        tests.append(f"issue_type = '{type}'")
    return tests


def field_filters(
    store: Store, parent_id: str | None, label: str | None, assignee: str | None
) -> tuple[list[str], list[Any]]:
    """SQL tests, and the value that each takes."""
    filters = {}
    if parent_id:
        filters["parent_id = ?"] = resolve_id(store, parent_id)
    if label:
        filters["id IN (SELECT cell FROM cell_labels WHERE label = ? COLLATE NOCASE)"] = label.strip()
    if assignee:
        filters["assignee = ? COLLATE NOCASE"] = assignee.strip()
    return list(filters), list(filters.values())


def count_cells(store: Store, where: str) -> int:
    """From the kept totals, by stage, issue_type and ready."""
    return store.db.execute(f"SELECT sum(count) FROM cell_counts WHERE {where}").fetchone()[0] or 0


def _page(
    store: Store, where: str, values: list[Any], order: str, limit: int, cursor: str | None
) -> tuple[list[Any], str | None]:
    """A cursor is the last row's place in the order, so a page does not shift when earlier cells close."""
    if cursor:
        *numbers, born = parts = cursor.split(":", order.count(","))
        if len(parts) <= order.count(",") or not all(map(_is_number, numbers)):
            raise _bad_cursor()
        where += f" AND ({order}) > ({', '.join('?' * len(parts))})"
        values = [*values, *map(int, numbers), born]
    query = f"SELECT state, {order} FROM cells WHERE {where} ORDER BY {order} LIMIT ?"
    rows = store.db.execute(query, (*values, limit + 1)).fetchall()
    return rows[:limit], ":".join(map(str, rows[limit - 1][1:])) if len(rows) > limit else None


def _best_matches(
    store: Store, source: str, values: list[Any], limit: int, cursor: str | None
) -> tuple[list[Any], str | None]:
    if cursor and not _is_number(cursor):
        raise _bad_cursor()
    skipped = int(cursor or 0)
    query = f"SELECT state FROM {source} ORDER BY bm25(cell_text, 5, 1), born LIMIT ? OFFSET ?"
    rows = store.db.execute(query, (*values, limit + 1, skipped)).fetchall()
    return rows[:limit], str(skipped + limit) if len(rows) > limit else None


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def _bad_cursor() -> Refusal:
    return Refusal("invalid", "cursor is not from this query. Pass the last page's `next`, or leave it out.")


def _label_hint(store: Store, label: str) -> list[str]:
    labels = [name for (name,) in store.db.execute("SELECT DISTINCT label COLLATE NOCASE FROM cell_labels")]
    if label.strip().lower() in map(str.lower, labels):
        return []
    return [f"No cell has the label {label[:80]!r}.{did_you_mean(label[:80], labels)}"]


@tool("hive ready", "coordinator")
def hive_ready(session: Session, limit: int = 20) -> Result:
    """List the cells that can start now, best first.

    A cell is ready when it is open and not an epic, and neither it nor an ancestor is blocked, deferred or
    waiting for an unclosed cell. A parent is ready only once its children are closed.

    Args:
        limit: How many to list.

    Example:
        swarm hive ready
    """
    result = hive_query(session, ready=True, limit=limit)
    del result["next"]
    return result


@tool("hive blocked", "all")
def hive_blocked(session: Session, limit: int = 20) -> Result:
    """List the cells that are held back, and by what.

    Args:
        limit: How many to list.

    Example:
        swarm hive blocked
    """
    store = session.store
    require_range("limit", limit, 1, MAX_LISTED)
    catch_up_with_time(store)
    notice_landings(session)
    held = f"(stage = {BLOCKED} OR issue_type != 'epic') AND stage IN ({OPEN}, {BLOCKED})"
    cells = select(store, f"WHERE {held} AND ready_at IS NOT 0 ORDER BY {_ORDER} LIMIT ?", limit)
    return {
        "cells": [brief(cell) | {"reasons": why_not_ready(store, cell)} for cell in cells],
        "total": count_cells(store, f"{held} AND NOT ready"),
    }


@tool("hive stats", "all")
def hive_stats(session: Session) -> Result:
    """Count cells by status and type.

    Example:
        swarm hive stats
    """
    store = session.store
    catch_up_with_time(store)
    live = f"stage < {DELETED}"
    return {
        "total": count_cells(store, live),
        "ready": count_cells(store, "ready") - count_ready_but_owned(store),
        "by_status": {status: count_cells(store, f"stage = {STAGES[status]}") for status in STATUSES},
        "by_type": {kind: count_cells(store, f"{live} AND issue_type = '{kind}'") for kind in TYPES},
    }
