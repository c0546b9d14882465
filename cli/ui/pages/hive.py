"""The board, and one cell."""

from cli.ui.reader import Page, Query, Reader, number_in
from hive.cells.cell import STATUSES, TYPES
from hive.cells.listing import MAX_LISTED
from hive.errors import Refusal
from hive.tools import hive_board, hive_list, hive_query, hive_show
from swarm.records.lookup import run_of

CARDS = 30  # in a column, and so many more each time
MAX_EPICS = 12
MAX_CHILDREN = 200


def board(reader: Reader, query: Query) -> Page:
    session, limit = reader.session, min(number_in(query, "limit", CARDS), MAX_LISTED)
    filters = {
        name: query[name]
        for name in ("text", "label", "assignee", "parent_id")
        if query.get(name, "").strip()
    }
    try:
        columns, problem = hive_board(session, limit=limit, **filters)["columns"], ""
    except Refusal as refusal:  # the filter stays on the page, since it may be half typed
        columns, problem = {}, refusal.message
    data = {
        "problem": problem,
        "filters": filters,
        "columns": columns,
        "epics": hive_list(session, type="epic", limit=MAX_EPICS),
        "more": min(limit + 3 * CARDS, MAX_LISTED) if limit < MAX_LISTED else None,
    }
    return Page("board.html", data)


def new_cell(reader: Reader, query: Query) -> Page:
    return Page("new_cell.html", {"types": TYPES})


def one_cell(reader: Reader, query: Query, id: str) -> Page:
    cell = hive_show(reader.session, id)
    data = {
        "cell": cell,
        "children": hive_query(reader.session, parent_id=cell["id"], limit=MAX_CHILDREN),
        "run": run_of(reader.store, cell["id"]),
        "types": TYPES,
        "statuses": [status for status in STATUSES if status != "in_review" or status == cell["status"]],
    }
    return Page("cell.html", data)
