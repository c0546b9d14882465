"""How the hive's results look to a person."""

from typing import Any

from cli.output import fields, one_line, table
from hive.cells.cycles import describe_cycle
from hive.cells.notes import HANDOFF_PARTS
from hive.tool import Result

MAX_CARD_TITLE = 80
_MARKS = {
    "open": "[ ]",
    "in_progress": "[>]",
    "in_review": "[~]",
    "blocked": "[!]",
    "closed": "[x]",
    "deleted": "[-]",
}


def _page(result: Result, *parts: str) -> str:
    ends = [f"Warning: {one_line(warning)}" for warning in result.get("warnings", ())]
    return "\n".join(filter(None, (*parts, result.get("more"), *ends)))


def _indented(text: str) -> str:
    return "  " + text.strip("\n").replace("\n", "\n  ")


def _section(title: str, lines: list[str]) -> str:
    return f"\n{title}:\n" + "\n".join(map(_indented, lines)) if lines else ""


def _headline(cell: dict[str, Any]) -> str:
    holder = f", {cell['assignee']}" if cell["assignee"] else ""
    return one_line(
        f"{cell['id']} [{cell['status']}{holder}] P{cell['priority']} {cell['issue_type']}: {cell['title']}"
    )


def _progress(counts: dict[str, int]) -> str:
    others = [
        f"{counts[name]} {name.replace('_', ' ')}"
        for name in ("in_progress", "in_review", "blocked")
        if counts[name]
    ]
    return ", ".join([f"{counts['closed']}/{counts['total']} closed", *others])


def _cells(cells: list[dict[str, Any]]) -> str:
    rows = [cell | {"p": cell["priority"], "type": cell["issue_type"]} for cell in cells]
    assignee = ["assignee"] if any(cell["assignee"] for cell in cells) else []
    return table(rows, ["id", "p", "type", "status", *assignee, "title"])


def _listing(result: Result, body: str, if_empty: str) -> str:
    shown = len(result["cells"])
    if "next" not in result:
        step = "See more with --limit."
    else:
        step = f"Next page: --cursor {result['next']}" if result["next"] else ""
    rest = f"{shown} of {result['total']:,}. {step}".strip() if shown < result["total"] else ""
    return _page(result, body, rest) if shown else _page(result, if_empty)


def _changed(result: Result) -> str:
    return _page(result, _headline(result))


hive_create = hive_update = hive_start = hive_close = hive_release = hive_reopen = _changed


def hive_link(result: Result) -> str:
    return _page(result, _headline(result), *map(_indented, _links(result)))


hive_unlink = hive_link


def hive_defer(result: Result) -> str:
    until = result.get("defer_until")
    return _page(
        result, f"{result['id']} is deferred until {until}." if until else f"{result['id']} is not deferred."
    )


def hive_delete(result: Result) -> str:
    others = f" and {result['deleted'] - 1} under it" if result["deleted"] > 1 else ""
    return f"Deleted {result['id']}{others}. `swarm hive reopen ID` restores a cell."


def hive_comment(result: Result) -> str:
    return _page(result, f"Added a {result['added']} to {result['id']}.")


hive_handoff = hive_comment


def hive_create_epic(result: Result) -> str:
    return _page(
        result, _headline(result["epic"]), *(_indented(_headline(one)) for one in result["subtasks"])
    )


def hive_query(result: Result) -> str:
    return _listing(
        result, _cells(result["cells"]), 'No cell matches. `swarm hive create "Title"` files one.'
    )


hive_list = hive_query


def hive_board(result: Result) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    board = Table(box=box.SQUARE, expand=True)
    columns = {name: each for name, each in result["columns"].items() if each["total"] or name != "in_review"}
    for name, column in columns.items():
        board.add_column(
            f"{name.replace('_', ' ').capitalize()} ({column['total']:,})", ratio=1, overflow="fold"
        )
    board.add_row(*(Text(_cards(column)) for column in columns.values()))
    console = Console(color_system=None)
    with console.capture() as drawn:
        console.print(board)
    return _page(result, drawn.get().rstrip())


def _cards(column: Result) -> str:
    cards = []
    for cell in column["cells"]:
        notes = [f"P{cell['priority']}", "blocked" if cell["status"] == "blocked" else "", cell["assignee"]]
        title = one_line(cell["title"])
        clipped = title if len(title) <= MAX_CARD_TITLE else f"{title[:MAX_CARD_TITLE]}…"
        cards.append(one_line(" ".join(filter(None, [cell["id"], *notes]))) + f"\n{clipped}")
    if more := column["total"] - len(cards):
        cards.append(f"and {more:,} more")
    return "\n\n".join(cards)


def hive_ready(result: Result) -> str:
    empty = (
        'No cell is ready. `swarm hive blocked` shows what waits, and `swarm hive create "Title"` files one.'
    )
    return _listing(result, _cells(result["cells"]), empty)


def hive_blocked(result: Result) -> str:
    lines = [line for cell in result["cells"] for line in (_headline(cell), *map(_indented, cell["reasons"]))]
    return _listing(result, "\n".join(lines), "No cell is held back.")


def hive_why(result: Result) -> str:
    if result["ready"]:
        return f"{result['id']} is ready."
    return "\n".join([f"{result['id']} is not ready.", *map(_indented, result["reasons"])])


def hive_stats(result: Result) -> str:
    groups = [
        ", ".join(f"{count:,} {name}" for name, count in result[by].items())
        for by in ("by_status", "by_type")
    ]
    return "\n".join([f"{result['total']:,} cells, {result['ready']:,} ready", *groups])


def _links(cell: Result) -> list[str]:
    incoming = [
        f"blocks {one['id']}" if one["type"] == "blocks" else f"linked from {one['id']} ({one['type']})"
        for one in cell.get("linked_from", ())
    ]
    outgoing = [f"{link['type']} {link['id']}" for link in cell.get("links", ())]
    return [*(f"depends on {id}" for id in cell["depends_on"]), *outgoing, *incoming]


def _note(note: dict[str, Any]) -> str:
    parts = [f"{name}: {line}" for name in HANDOFF_PARTS for line in note.get(name, ())]
    return f"{note['created_at']} {one_line(note['author'])}\n" + _indented(
        note.get("text") or "\n".join(parts)
    )


def _entry(entry: dict[str, Any]) -> str:
    if "author" in entry:
        return _note(entry)
    changes = [
        f"{sign}{name}={one_line(value)}"
        for part, sign in (("set", ""), ("add", "+"), ("remove", "-"))
        for name, value in entry.get(part, {}).items()
    ]
    return f"{entry['at']} {one_line(entry['actor'])}: {entry['action']} {'; '.join(changes)}".rstrip()


def hive_show(result: Result) -> str:
    names = (
        "parent_id",
        "labels",
        "files",
        "run",
        "created_at",
        "updated_at",
        "defer_until",
        "closed_at",
        "close_reason",
    )
    return _page(
        result,
        _headline(result),
        fields({name: result.get(name) for name in names}),
        f"children: {_progress(result['progress'])}" if "progress" in result else "",
        _section("Description", [result["description"]] if result["description"] else []),
        _section("Code", [fields(result["review"])] if "review" in result else []),
        _section("Held back", result.get("blockers", [])),
        _section("Links", _links(result)),
        _section("Imported fields", [fields(result["extra"])] if "extra" in result else []),
        _section("Handoffs", list(map(_note, result["handoffs"]))),
        _section("Comments", list(map(_note, result["comments"]))),
        _section("Concurrent edits", result.get("conflicts", [])),
        _section("History", [_entry(entry)[:160] for entry in result["history"]]),
    )


def hive_history(result: Result) -> str:
    return _page(
        result, *map(_entry, result["history"]), result["next"] and f"Next page: --cursor {result['next']}"
    )


def hive_tree(result: Result) -> str:
    lines = []
    for row in result["cells"]:
        notes = [
            _progress(row["progress"]) if "progress" in row else "",
            f"after {', '.join(row['after'])}" if "after" in row else "",
            "see above" if "repeated" in row else "",
        ]
        said = "; ".join(filter(None, notes))
        lead = "    " * row["depth"] + ("waits for " if row["relation"] == "dependency" else "")
        lines.append(
            f"{lead}{_MARKS[row['status']]} {row['id']} {one_line(row['title'])}"
            + (f"  ({said})" if said else "")
        )
    return _page(result, *lines) or "There is no unclosed cell."


def hive_graph(result: Result) -> str:
    return str(result["mermaid"]) + (f"\n%% {result['more']}" if "more" in result else "")


def _conflicts(result: Result) -> list[str]:
    settled = [one_line(f"{one['id']}: {one['text']}.") for one in result.get("conflicts", ())]
    cycles = [
        f"Cycle: {describe_cycle(cycle)}. `swarm hive unlink` removes a link."
        for cycle in result.get("cycles", ())
    ]
    return settled + cycles


def hive_conflicts(result: Result) -> str:
    return "\n".join(_conflicts(result)) or "There is no cycle, and no unclosed cell had a conflict."


def hive_sync(result: Result) -> str:
    moved = (
        f"Changes pulled: {result['pulled']:,}. Pushed: {result['pushed']:,}." if "remote" in result else ""
    )
    warned = " ".join(result.get("warnings", ()))
    return _page(result, moved, *(line for line in _conflicts(result) if line not in warned))


def not_shared(count: int) -> str:
    changes = "1 change to the hive is" if count == 1 else f"{count:,} changes to the hive are"
    return f"{changes} not shared yet. `swarm hive sync` shares them."


def hive_status(result: Result) -> str:
    if not result["remote"]:
        return _page(result, "The hive has no remote. `swarm hive sync` says how to give it one.")
    if not result["unshared"]:
        return _page(result, f"Everything here is shared with {result['remote']}.")
    return _page(result, not_shared(result["unshared"]), *map(_indented, result["changes"]))


def hive_import(result: Result) -> str:
    names = ("created", "updated", "unchanged", "deleted", "not_cells", "bad_lines")
    counts = ", ".join(f"{result[name]:,} {name.replace('_', ' ')}" for name in names if result.get(name))
    return _page(result, f"Read as {result['format']}: {counts}.", *_conflicts(result))
