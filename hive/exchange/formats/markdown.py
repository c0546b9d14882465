"""The parts of a Markdown file that task lists use."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from markdown_it import MarkdownIt

from hive.files import read_text

MAX_BYTES = 2_000_000

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?=\s*[\w-]+:)(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_LIKE_CHECKBOX = re.compile(r"\s*+(?:[-*+]|\d+[.)])?\s*+\[[ xX]\]\s+\S")
_CHECKBOX = re.compile(r"\[ *+([xX✓✔/~>!?-]?) *\](?![(\[:])\s*(\S.*)", re.DOTALL)


class Heading(NamedTuple):
    level: int
    text: str
    start: int  # its first line, counted from 0
    end: int


@dataclass(eq=False)
class Checkbox:
    mark: str  # what stands between the brackets, or ""
    text: str  # its first paragraph
    headings: tuple[Heading, ...]  # those that it stands under, the outermost first
    parent: "Checkbox | None"
    lines: dict[int, str] = field(default_factory=dict)  # the rest of its list item, without inner checkboxes

    @property
    def details(self) -> str:
        return dedent("\n".join(self.lines.values())).strip()


class Document(NamedTuple):
    front_matter: str
    lines: list[str]  # those after it
    headings: list[Heading]
    checkboxes: list[Checkbox]
    unread: list[str]  # lines that look like a checkbox, but to Markdown are none


def read_document(path: Path) -> Document:
    return parse_document(read_text(path, MAX_BYTES))


def parse_document(text: str) -> Document:
    """What stands in a code block or a comment is neither a heading nor a checkbox."""
    text = re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")
    front = _FRONT_MATTER.match(text)
    body = text[front.end() :] if front else text
    document = Document(front[1] if front else "", body.split("\n"), [], [], [])
    tokens = MarkdownIt("commonmark", {"maxNesting": 100}).disable("inline").parse(body)
    above: tuple[Heading, ...] = ()
    items: list[Checkbox | None] = []  # for each open list item, the nearest checkbox
    for place, token in enumerate(tokens):
        if token.type == "heading_open" and token.map and not items:
            heading = Heading(int(token.tag[1]), tokens[place + 1].content, *token.map)
            above = (*(outer for outer in above if outer.level < heading.level), heading)
            document.headings.append(heading)
        elif token.type in ("inline", "code_block"):
            starts_item = place > 1 and tokens[place - 2].type == "list_item_open"
            lines = token.content.split("\n")[1 if starts_item else 0 :]
            document.unread.extend(line.strip() for line in lines if _LIKE_CHECKBOX.match(line))
        elif token.type == "list_item_close":
            items.pop()
        elif token.type == "list_item_open" and token.map:
            box = parent = items[-1] if items else None
            first = tokens[place + 2] if place + 2 < len(tokens) else token
            if first.type == "inline" and first.map and (found := _CHECKBOX.fullmatch(first.content)):
                rest = {number: document.lines[number] for number in range(first.map[1], token.map[1])}
                box = Checkbox(found[1], " ".join(found[2].split()), above, parent, rest)
                document.checkboxes.append(box)
                if parent:
                    for number in range(*token.map):
                        parent.lines.pop(number, None)
            items.append(box)
    return document
