"""Jinja filters and tests with which a workflow file checks the parts of an answer, and writes it up.

Names are compared without regard to letter case or spacing, since models copy them loosely.
"""

import math
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

Item = Mapping[str, Any]


def _plain(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def _gather(items: Iterable[Item], key: str) -> list[Any]:
    """Each item's value. Values that are lists are joined into one."""
    values = (item[key] for item in items)
    return [part for value in values for part in (value if isinstance(value, list) else [value])]


def _largest_first(items: Iterable[Item], *keys: str) -> list[Item]:
    """By the product of these keys."""
    return sorted(items, key=lambda item: -math.prod(item[key] for key in keys))


def _is_within(names: Iterable[object], others: Iterable[object]) -> bool:
    return set(map(_plain, names)) <= set(map(_plain, others))


def _needs(items: Iterable[Item]) -> dict[str, list[str]]:
    return {_plain(item["name"]): list(map(_plain, item.get("needs", ()))) for item in items}


def _is_acyclic(items: list[Item]) -> bool:
    """Each has a `name` of its own, and its `needs` name others, with no circle."""
    needs = _needs(items)
    try:
        return len(list(TopologicalSorter(needs).static_order())) == len(needs) == len(items)
    except CycleError:
        return False


def _is_ordered_as(plan: Item, items: list[Item]) -> bool:
    """The plan has a subtask titled as each item is named, which depends on those of the item's `needs`."""
    titles = [_plain(subtask["title"]) for subtask in plan["subtasks"]]
    found = {
        title: {titles[at] for at in subtask.get("dependencies", ())}
        for title, subtask in zip(titles, plan["subtasks"], strict=True)
    }
    return all(name in found and found[name] >= set(needs) for name, needs in _needs(items).items())


def mermaid_label(text: str) -> str:
    """A node's label, in which no character is Mermaid's syntax."""
    escaped = "".join(char if char.isalnum() or char in " .,:-_" else f"#{ord(char)};" for char in text)
    return f'["{escaped}"]'


def _diagram(items: list[Item]) -> str:
    """A Mermaid graph, with an arrow to each item from those that it needs."""
    numbers = {_plain(item["name"]): number for number, item in enumerate(items)}
    lines = []
    for number, item in enumerate(items):
        lines.append(f"  n{number}{mermaid_label(item['name'])}")
        lines += [f"  n{numbers[_plain(need)]} --> n{number}" for need in item.get("needs", ())]
    return "\n".join(["```mermaid", "flowchart LR", *lines, "```"])


def _markdown(value: Any) -> str:
    """A table's keys become headings, and lists become bullets. Empty parts are left out."""
    if not isinstance(value, Mapping):
        return _body(value)
    return "\n\n".join(f"## {_label(key)}\n\n{_body(part)}" for key, part in _parts(value))


def _parts(table: Item) -> list[tuple[str, Any]]:
    """`item` is what the step was asked about, and no part of its answer."""
    return [(key, part) for key, part in table.items() if key != "item" and part not in (None, "", [], {})]


def _label(key: str) -> str:
    words = key.replace("_", " ") if key.isidentifier() else " ".join(key.split())
    return words[:1].upper() + words[1:]


def _body(value: Any) -> str:
    if isinstance(value, Mapping):
        return "\n".join(_bullet(f"{_label(key)}:", part) for key, part in _parts(value))
    if isinstance(value, list):
        return "\n".join(map(_entry, value))
    return str(value)


def _entry(value: Any) -> str:
    """A table in a list is headed by its first value."""
    if not (isinstance(value, Mapping) and (parts := _parts(value))):
        return _bullet("", value)
    first = str(parts[0][1])
    heading = f"**{first}**" if "\n" not in first and len(first) < 80 else first
    return _bullet(heading, dict(parts[1:]))


def _bullet(start: str, value: Any) -> str:
    gap = "\n" if isinstance(value, Mapping | list) else " "
    return "- " + f"{start}{gap}{_body(value)}".strip().replace("\n", "\n  ")


FILTERS = {
    "gather": _gather,
    "largest_first": _largest_first,
    "markdown": _markdown,
    "diagram": _diagram,
}
TESTS = {"within": _is_within, "acyclic": _is_acyclic, "ordered_as": _is_ordered_as}
