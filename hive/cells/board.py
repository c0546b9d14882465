"""The cells in columns, by where they stand."""

import re

from hive.cells.cell import BLOCKED, CLOSED, IN_PROGRESS, IN_REVIEW, OPEN, brief
from hive.cells.changes import catch_up_with_time, with_warnings
from hive.cells.landing.noticing import notice_landings
from hive.cells.listing import MAX_LISTED, count_cells, field_filters
from hive.cells.lookup import select
from hive.cells.ownership import READY, count_ready_but_owned
from hive.cells.search import match_expression, update_text_index
from hive.errors import require_range
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

_PRIORITY = re.compile(r"(?<!\S)[Pp]([0-4])(?!\S)")
_BEST_FIRST = "priority, born"
COLUMNS = {
    "waiting": (f"stage IN ({OPEN}, {BLOCKED}) AND ({READY}) IS NOT TRUE", _BEST_FIRST),
    "ready": (READY, _BEST_FIRST),
    "in_progress": (f"stage = {IN_PROGRESS}", _BEST_FIRST),
    "in_review": (f"stage = {IN_REVIEW}", _BEST_FIRST),
    "closed": (f"stage = {CLOSED}", "json_extract(state, '$.closed_at') DESC, born"),
}


@tool("hive board", "people")
def hive_board(
    session: Session,
    parent_id: str | None = None,
    label: str | None = None,
    assignee: str | None = None,
    limit: int = 10,
    text: str = "",
) -> Result:
    """Show the cells in columns: waiting, ready, in progress, in review and lately closed.

    Epics are left out.

    Args:
        parent_id: Only this cell's children.
        label: Only cells with this label.
        assignee: Only cells assigned to this name.
        limit: How many to show in each column.
        text: Only cells with these words, as `hive query` finds them. A word such as P0 is a priority.

    Example:
        swarm hive board
    """
    store = session.store
    require_range("limit", limit, 1, MAX_LISTED)
    catch_up_with_time(store)
    notice_landings(session)
    tests, values = field_filters(store, parent_id, label, assignee)
    tests += [f"priority = {priority}" for priority in set(_PRIORITY.findall(text))]
    if words := _PRIORITY.sub("", text).strip():
        update_text_index(store)
        tests.append("number IN (SELECT rowid FROM cell_text WHERE cell_text MATCH ?)")
        values.append(match_expression(words))
    wanted = " AND ".join(["issue_type != 'epic'", *tests])
    if tests:
        counts = ", ".join(f"count(*) FILTER (WHERE {test})" for test, _ in COLUMNS.values())
        totals = list(store.db.execute(f"SELECT {counts} FROM cells WHERE {wanted}", values).fetchone())
    else:
        totals = [_total_of(store, name) for name in COLUMNS]
    columns = {}
    for (name, (test, order)), total in zip(COLUMNS.items(), totals, strict=True):
        clauses = f"WHERE {test} AND {wanted} ORDER BY {order} LIMIT ?"
        cells = select(store, clauses, *values, limit) if total else []
        columns[name] = {"cells": list(map(brief, cells)), "total": total}
    return with_warnings(session, {"columns": columns})


def _total_of(store: Store, column: str) -> int:
    """With no filter, the kept totals give it without reading each cell."""
    if column not in ("ready", "waiting"):
        return count_cells(store, f"{COLUMNS[column][0]} AND issue_type != 'epic'")
    ready = count_cells(store, "ready") - count_ready_but_owned(store)
    if column == "ready":
        return ready
    return count_cells(store, f"stage IN ({OPEN}, {BLOCKED}) AND issue_type != 'epic'") - ready
