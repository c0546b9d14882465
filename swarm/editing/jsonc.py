"""Reading JSON with comments, and editing it in place: every byte outside the edit stays as it is."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Key = str | int

# Both are limits on what is read here, not by Python's decoder.
MAX_NESTING = 100
MAX_MEMBERS = 50_000

_COMMENT = re.compile(r"//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_GAP = re.compile(rf"(?>\s+|{_COMMENT.pattern})*+", re.DOTALL)
_DECODER = json.JSONDecoder()


class Member(NamedTuple):
    key: Key
    start: int
    node: "Node"
    comma: int | None  # the one after it


@dataclass
class Node:
    start: int
    end: int
    value: Any
    members: list[Member] = field(default_factory=list)

    def member(self, key: Key) -> Member | None:
        return next((each for each in reversed(self.members) if each.key == key), None)


def parse(text: str) -> Any:
    """Bun and Turborepo allow comments and trailing commas in their .json files."""
    return get(text, ())


def get(text: str, path: Sequence[Key]) -> Any:
    """The value, or None. Like the functions below, it raises ValueError, naming the line."""
    node, missing = _descend(text, path)
    return None if missing else node.value


def put(text: str, path: Sequence[Key], value: object) -> str:
    """Set a value, making the objects that lead to it. An index past the end appends."""
    node, missing = _descend(text, path)
    if not missing:
        if node.value == value:
            return text
        return text[: node.start] + _spell(text, value, _margin(text, node.start)) + text[node.end :]
    key, *below = missing
    if not isinstance(node.value, list if isinstance(key, int) else dict):
        where = ".".join(map(str, path[: -len(missing)])) or "the top level"
        raise ValueError(f"{where} is not {'a list' if isinstance(key, int) else 'an object'}")
    for name in reversed(below):
        value = [value] if isinstance(name, int) else {name: value}
    return _append(text, node, key, value)


def drop(text: str, path: Sequence[Key]) -> str:
    """Remove a value, and the containers that this leaves with nothing in them, not even a comment."""
    parent, missing = _descend(text, path[:-1])
    if missing or not (member := parent.member(path[-1])):
        return text
    start = len(text[: member.start].rstrip())
    end = member.node.end
    if member.comma is not None:
        text = text[: member.comma] + text[member.comma + 1 :]
    place = parent.members.index(member)
    opener = (place and parent.members[place - 1].comma) or parent.start
    comments = _COMMENT.findall(text, opener, start)
    if comments and comments[-1].startswith("//") and not re.match(r"[ \t]*[\r\n]", text[end:]):
        start = member.start  # what follows must not end up in a line comment
    text = text[:start] + text[end:]
    if member.comma is None and len(parent.members) > 1 and (comma := parent.members[-2].comma) is not None:
        text = text[:comma] + text[comma + 1 :]
    parent, _ = _descend(text, path[:-1])
    is_hollow = not text[parent.start + 1 : parent.end - 1].strip()
    return drop(text, path[:-1]) if is_hollow and len(path) > 1 else text


def _append(text: str, node: Node, key: Key, value: object) -> str:
    outer = _margin(text, node.start)
    last = node.members[-1] if node.members else None
    on_own_line = last and "\n" in text[node.start : last.start]
    margin = _margin(text, last.start) if last and on_own_line else outer + _indent(text)
    entry = ("" if isinstance(key, int) else f"{json.dumps(key)}: ") + _spell(text, value, margin)
    at = len(text[: node.end - 1].rstrip())
    closing = "" if last or "\n" in text[at : node.end] else f"\n{outer}"
    trailing = "," if last and last.comma is not None else ""
    text = f"{text[:at]}\n{margin}{entry}{trailing}{closing}{text[at:]}"
    return f"{text[: last.node.end]},{text[last.node.end :]}" if last and last.comma is None else text


def _spell(text: str, value: object, margin: str) -> str:
    return json.dumps(value, indent=_indent(text), ensure_ascii=False).replace("\n", f"\n{margin}")


def _indent(text: str) -> str:
    first = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return first[1] if first else "  "


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _descend(text: str, path: Sequence[Key]) -> tuple[Node, Sequence[Key]]:
    """The deepest node on the path, and the part of the path that is not there."""
    node = _Reader(text).whole(path)
    for depth, key in enumerate(path):
        if not (member := node.member(key)):
            return node, path[depth:]
        node = member.node
    return node, ()


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


class _Reader:
    """It looks into the containers on one path. The others go to Python's decoder, which is far faster."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.members = 0
        self.refusals = 0  # by that decoder, of comments. Each costs a pass over the text.

    def whole(self, path: Sequence[Key]) -> Node:
        node = self.node(_skip(self.text, 0), path, depth=1)
        if (end := _skip(self.text, node.end)) < len(self.text):
            raise json.JSONDecodeError("Extra text", self.text, end)
        return node

    def node(self, start: int, path: Sequence[Key] | None, depth: int) -> Node:
        """`path` is what is left of it, or None for a node that is off it."""
        is_container = self.text.startswith(("{", "["), start)
        if is_container and path is None and self.refusals < 10:
            with suppress(ValueError, RecursionError):
                return self.decoded(start)
            self.refusals += 1
        return self.container(start, path, depth) if is_container else self.decoded(start)

    def decoded(self, start: int) -> Node:
        value, end = _DECODER.raw_decode(self.text, start)
        return Node(start, end, value)

    def container(self, start: int, path: Sequence[Key] | None, depth: int) -> Node:
        text = self.text
        if depth > MAX_NESTING:
            raise json.JSONDecodeError(f"Nested over {MAX_NESTING} levels deep", text, start)
        closer = "}" if text[start] == "{" else "]"
        members: list[Member] = []
        at = _skip(text, start + 1)
        while not text.startswith(closer, at):
            if members and members[-1].comma is None:
                raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
            self.members += 1
            if self.members > MAX_MEMBERS:
                raise json.JSONDecodeError(f"Over {MAX_MEMBERS:,} entries", text, at)
            begin = at
            key: Key = len(members)
            if closer == "}":
                key, at = _DECODER.raw_decode(text, at) if text.startswith('"', at) else (0, at)
                at = _skip(text, at)
                if not isinstance(key, str) or not text.startswith(":", at):
                    raise json.JSONDecodeError("Expecting a quoted name and ':'", text, begin)
                at = _skip(text, at + 1)
            node = self.node(at, path[1:] if path and path[0] == key else None, depth + 1)
            at = _skip(text, node.end)
            comma = at if text.startswith(",", at) else None
            members.append(Member(key, begin, node, comma))
            at = at if comma is None else _skip(text, at + 1)
        values = {member.key: member.node.value for member in members}
        return Node(start, at + 1, values if closer == "}" else list(values.values()), members)
