"""Laying out a dependency graph from left to right."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from hive.tool import Result
from swarm.planning import graph

MAX_NODES = 200
WIDTH, HEIGHT = 208, 62
GAP_X, GAP_Y = 46, 12
SHELF = 4  # columns, in which unconnected parts stand side by side


def lay_out(nodes: list[Result]) -> Result:
    """Each node has an `id` and `needs`, and gains `x` and `y`.

    Past the limit, those that are `urgent` are kept first, and then linked ones.
    """
    needed = {need for node in nodes for need in node["needs"]}
    shown = nodes
    if len(nodes) > MAX_NODES:
        linked = {node["id"] for node in nodes if node["needs"]} | needed
        shown = sorted(nodes, key=lambda node: (not node.get("urgent"), node["id"] not in linked))[:MAX_NODES]
    place = {node["id"]: index for index, node in enumerate(shown)}
    links = [[place[need] for need in node["needs"] if need in place] for node in shown]
    needs = graph.break_cycles(links, most=sum(map(len, links)))[1] or []  # two clones can form a cycle
    depths = graph.batches(needs, [None] * len(shown), by_depth=True)

    left = top = bottom = 0
    for part in _connected_parts(needs):
        rows, columns = _rows(part, needs, depths), max(depths[index] for index in part) + 1
        if left + columns > SHELF:
            left, top = 0, bottom
        for index, row in rows.items():
            x, y = (left + depths[index]) * (WIDTH + GAP_X), (top + row) * (HEIGHT + GAP_Y)
            shown[index] |= {"x": x + 2, "y": y + 2}
        left, bottom = left + columns, max(bottom, top + max(rows.values()) + 1)
    return {
        "nodes": shown,
        "edges": [[need, index] for index, own in enumerate(links) for need in own],
        "left_out": len(nodes) - len(shown),
        "width": max((node["x"] for node in shown), default=0) + WIDTH + 2,
        "height": bottom * (HEIGHT + GAP_Y),
    }


def _connected_parts(needs: graph.Needs) -> Iterator[list[int]]:
    part_of = list(range(len(needs)))
    for index, own in enumerate(needs):
        joined = {part_of[each] for each in (index, *own)}
        part_of = [min(joined) if part in joined else part for part in part_of]
    for part in sorted(set(part_of)):
        yield [index for index, own in enumerate(part_of) if own == part]


def _rows(part: list[int], needs: graph.Needs, depths: list[int]) -> dict[int, int]:
    """Each node is level with what it waits for, as far as there is room, which keeps edges short."""
    columns: dict[int, list[int]] = defaultdict(list)
    for index in part:
        columns[depths[index]].append(index)
    rows: dict[int, int] = {}
    for _, column in sorted(columns.items()):
        wanted = {index: fmean([rows[need] for need in needs[index]] or [0]) for index in column}
        row = -1
        for index in sorted(column, key=wanted.__getitem__):
            rows[index] = row = max(row + 1, int(wanted[index]))
    return rows


def edge_path(start: Result, end: Result) -> str:
    """An arrow in SVG. One that passes a column runs between two rows, so that it is not behind a node."""
    x, y, to_x, to_y = start["x"] + WIDTH, start["y"] + HEIGHT // 2, end["x"], end["y"] + HEIGHT // 2

    def bend(x: int, y: int, to_y: int) -> str:
        return f"C{x + 30} {y} {x + GAP_X - 30} {to_y} {x + GAP_X} {to_y}"

    if to_x - x == GAP_X:
        return f"M{x} {y}{bend(x, y, to_y)}m-5 -4l5 4l-5 4"
    lane = y + (HEIGHT + GAP_Y) // 2
    return f"M{x} {y}{bend(x, y, lane)}H{to_x - GAP_X}{bend(to_x - GAP_X, lane, to_y)}m-5 -4l5 4l-5 4"
