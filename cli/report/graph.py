"""Laying out a dependency graph from left to right."""

from collections import defaultdict
from statistics import fmean

from hive.tool import Result
from swarm.planning import graph

MOST_NODES = 200
WIDTH, HEIGHT = 190, 44
GAP_X, GAP_Y = 46, 12


def lay_out(nodes: list[Result]) -> Result:
    """Each node has an `id` and `needs`, and gains `x` and `y`. Past the limit, linked ones are kept."""
    needed = {need for node in nodes for need in node["needs"]}
    shown = nodes
    if len(nodes) > MOST_NODES:
        shown = sorted(nodes, key=lambda node: not (node["needs"] or node["id"] in needed))[:MOST_NODES]
    place = {node["id"]: index for index, node in enumerate(shown)}
    links = [[place[need] for need in node["needs"] if need in place] for node in shown]
    needs = graph.break_cycles(links, most=sum(map(len, links)))[1] or []  # two clones can form a cycle
    columns: dict[int, list[int]] = defaultdict(list)
    for index, depth in enumerate(graph.batches(needs, [None] * len(shown), by_depth=True)):
        columns[depth].append(index)

    rows: dict[int, int] = {}
    for depth in sorted(columns):
        # Level with what it waits for, as far as there is room: that keeps edges short and uncrossed.
        wanted = {
            index: fmean(rows[need] for need in needs[index]) if depth else 0 for index in columns[depth]
        }
        row = -1
        for index in sorted(wanted, key=wanted.__getitem__):
            rows[index] = row = max(row + 1, int(wanted[index]))
            shown[index] |= {"x": depth * (WIDTH + GAP_X) + 2, "y": row * (HEIGHT + GAP_Y) + 2}
    return {
        "nodes": shown,
        "edges": [[need, index] for index, own in enumerate(links) for need in own],
        "left_out": len(nodes) - len(shown),
        "width": max((node["x"] for node in shown), default=0) + WIDTH + 2,
        "height": max((node["y"] for node in shown), default=0) + HEIGHT + 2,
    }
