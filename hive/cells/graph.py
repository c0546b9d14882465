"""How cells hang together, as a tree and as a Mermaid graph."""

import re
from collections import deque
from typing import Any

from hive.cells import index
from hive.cells.cell import BLOCKING, CLOSED, DELETED, State, depends_on, links_of, status_of
from hive.cells.changes import catch_up_with_time
from hive.cells.lookup import find, select
from hive.cells.show import progress_of
from hive.errors import require_range
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

MAX_NODES = 2_000
MAX_EDGES = 500  # Mermaid's own limit
_MAX_DEPTH = 30
_STYLES = {
    "in_progress": "fill:#fff3bf,color:#000",
    "in_review": "fill:#d0ebff,color:#000",
    "blocked": "fill:#ffc9c9,color:#000",
    "closed": "fill:#d3f9d8,color:#000",
}


@tool("hive tree", "all", positional=("id",))
def hive_tree(session: Session, id: str | None = None, limit: int = 100) -> Result:
    """Show a cell's children and dependencies as a tree, with each epic's progress.

    Args:
        id: The cell. Without it, every unclosed cell that has no unclosed parent.
        limit: How many cells to show.

    Example:
        swarm hive tree
    """
    require_range("limit", limit, 1, MAX_NODES)
    store = session.store
    catch_up_with_time(store)
    stack = [(root, 0, "root") for root in reversed(_roots(store, id, limit))]
    rows: list[dict[str, Any]] = []
    seen: set[str] = set()
    is_cut = False
    while stack and len(rows) < limit:
        cell, depth, relation = stack.pop()
        row = {
            "id": cell["id"],
            "title": cell["title"],
            "status": status_of(cell),
            "depth": depth,
            "relation": relation,
        }
        if cell["id"] in seen:
            rows.append(row | {"repeated": True})
            continue
        seen.add(cell["id"])
        progress = progress_of(store, cell["id"])
        rows.append(row | ({"progress": progress} if progress else {}))
        # A wait for a sibling is noted on the row, since the sibling has a row of its own.
        waits = _dependencies(store, cell)
        beside = [
            one["id"] for one in waits if relation == "child" and one.get("parent_id") == cell["parent_id"]
        ]
        rows[-1] |= {"after": beside} if beside else {}
        below = [(one, "dependency") for one in waits if one["id"] not in beside]
        below += [(one, "child") for one in _children(store, cell, limit)]
        is_cut |= bool(below) and depth == _MAX_DEPTH
        stack += [(one, depth + 1, how) for one, how in reversed(below) if depth < _MAX_DEPTH]
    return {"cells": rows} | _more(is_cut or bool(stack))


@tool("hive graph", "all", positional=("id",))
def hive_graph(session: Session, id: str | None = None, limit: int = 100) -> Result:
    """Draw cells and their links as a Mermaid flowchart.

    A solid arrow runs from a cell to one that waits for it.

    Args:
        id: The cell, with all that is under it or that it waits for. Without it, the unclosed work.
        limit: How many cells to draw.

    Example:
        swarm hive graph
    """
    require_range("limit", limit, 1, MAX_NODES)
    store = session.store
    catch_up_with_time(store)
    cells: dict[str, State] = {}
    queue = deque(_roots(store, id, limit))
    while queue and len(cells) < limit:
        cell = queue.popleft()
        if cells.setdefault(cell["id"], cell) is cell:
            queue += [*_children(store, cell, limit), *_dependencies(store, cell)]
    # Nodes are numbered and their text is escaped, so that nothing stored is read as Mermaid syntax.
    node = {id: f"n{number}" for number, id in enumerate(cells)}
    nodes, edges = [], []
    for id, cell in cells.items():
        style = f":::{cell['status']}" if cell["status"] in _STYLES else ""
        nodes.append(f'{node[id]}["{for_mermaid(id)}: {for_mermaid(cell["title"][:80])}"]{style}')
        if cell.get("parent_id") in node:
            edges.append(f"{node[cell['parent_id']]} -.- {node[id]}")
        for kind, target in links_of(cell):
            if target in node:
                noted = f'{node[id]} -. "{for_mermaid(kind)}" .-> {node[target]}'
                edges.append(f"{node[target]} --> {node[id]}" if kind in BLOCKING else noted)
    styles = [f"classDef {status} {style}" for status, style in _STYLES.items()]
    text = "\n  ".join(["flowchart LR", *nodes, *edges[:MAX_EDGES], *styles])
    return {"mermaid": text} | _more(len(edges) > MAX_EDGES or any(cell["id"] not in cells for cell in queue))


def _roots(store: Store, id: str | None, limit: int) -> list[State]:
    if id:
        return [find(store, id)]
    parent = f"SELECT 1 FROM cells AS parent WHERE parent.id = cells.parent_id AND parent.stage < {CLOSED}"
    return select(
        store,
        f"WHERE stage < {CLOSED} AND NOT EXISTS ({parent}) ORDER BY stage, priority, born LIMIT ?",
        limit + 1,
    )


def _children(store: Store, cell: State, limit: int) -> list[State]:
    return select(
        store, f"WHERE parent_id = ? AND stage < {DELETED} ORDER BY born LIMIT ?", cell["id"], limit
    )


def _dependencies(store: Store, cell: State) -> list[State]:
    return [
        other for id in depends_on(cell) if (other := index.load(store.db, id)) and not other.get("deleted")
    ]


def for_mermaid(text: str) -> str:
    return re.sub(r"[^\w ,./-]|_", lambda found: f"#{ord(found[0])};", text)


def _more(is_cut: bool) -> Result:
    return (
        {"more": "Some cells or links are left out. Raise limit, or start from one cell."} if is_cut else {}
    )
