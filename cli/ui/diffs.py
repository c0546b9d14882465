"""A patch as files and numbered lines, with each finding under the line that it is about."""

import codecs
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_for_filename

from cli.output import safe
from hive.store import Store
from hive.tool import Result
from swarm.api.inspection import diff_between
from swarm.workspace.commits import readable
from swarm.workspace.patches import moved_line

MAX_CHARACTERS = 1_500_000
MAX_COLOURED_LINES = 1_500  # in a whole patch, as colouring takes most of the time
MAX_COLOURED_LENGTH = 400
CHUNK_LINES = 100  # a browser lays out only the chunks that are in view
_KINDS = {"+": "add", "-": "del", " ": "same"}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_REMARKS = ("new file", "deleted file", "new mode", "rename from", "copy from", "Binary files")

Line = tuple[str, int, str]  # kind, number, text


@dataclass
class FileDiff:
    path: str
    remarks: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)


def parse_patch(patch: str) -> tuple[list[FileDiff], list[str]]:
    """The files, and the notes on what was left out."""
    files: list[FileDiff] = []
    notes, old, new = [], 0, 0
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            both = line.removeprefix("diff --git ")  # the same path twice, unless a later line names it
            files.append(FileDiff(_unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")))
        elif line.startswith("[") and line != "[Cut.]":
            notes.append(line.strip("[]"))
        elif not files:
            continue
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            files[-1].lines.append(("hunk", 0, line))
        elif files[-1].lines and line:
            kind = _KINDS.get(line[0], "hunk")
            text = line if kind == "hunk" else line[1:].removesuffix("\r")
            files[-1].lines.append((kind, old if kind == "del" else new, text))
            old, new = old + (kind in ("del", "same")), new + (kind in ("add", "same"))
        elif line.startswith(("rename to ", "copy to ")):
            files[-1].path = _unquoted(line.partition(" to ")[2])
        elif line.startswith(_REMARKS):
            files[-1].remarks.append(
                "binary" if line.startswith("Binary") else line.removesuffix(" mode 100644")
            )
    return files, notes


def _unquoted(path: str) -> str:
    """Git writes an unusual path as a C string."""
    if not path.startswith('"'):
        return path
    return readable(os.fsdecode(codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1")))


def diff_for_page(store: Store, old: str, new: str, findings: list[Result]) -> Result:
    """`old` and `new` must name fixed commits, since the result is kept.

    A finding counts the lines of its `commit`, or else those of `new`.
    """
    placed = tuple(
        (each.get("commit", new), each["file"], each["line"], each["severity"], each["problem"])
        for each in findings
        if "file" in each and "line" in each
    )
    return _drawn(store, old, new, placed)


@lru_cache(8)
def _drawn(store: Store, old: str, new: str, findings: tuple[tuple[str, str, int, str, str], ...]) -> Result:
    found = diff_between(store, old, new, MAX_CHARACTERS)
    files, notes = parse_patch(found["diff"])
    is_coloured = sum(len(file.lines) for file in files) <= MAX_COLOURED_LINES
    under: dict[tuple[str, int], str] = defaultdict(str)
    shown = {file.path for file in files}
    for commit, path, line, severity, problem in findings:
        may_have_moved = commit != new and path in shown
        if now := moved_line(store.repo.root, commit, new, path, line) if may_have_moved else line:
            under[path, now] += (
                f'<p class="finding"><b>{severity.capitalize()} finding</b> {_plain(problem)}</p>'
            )
    return {
        "id": hashlib.sha256(repr((old, new, findings)).encode()).hexdigest()[:12],
        "whole": found["whole"],
        "notes": list(map(safe, notes)),
        "files": [
            {
                "path": safe(file.path),
                "remarks": safe(", ".join(file.remarks)),
                "added": sum(kind == "add" for kind, _, _ in file.lines),
                "removed": sum(kind == "del" for kind, _, _ in file.lines),
                "html": _rows(file, _painter(file.path) if is_coloured else _plain, under),
            }
            for file in files
        ],
    }


def _plain(text: str) -> str:
    return escape(safe(text), quote=False)


def _painter(path: str) -> Callable[[str], str]:
    """Each line is coloured by itself, because a hunk may start in the middle of a string."""
    if (kind := find_lexer_class_for_filename(os.path.basename(path))) is None:
        return _plain
    lexer, formatter = kind(), HtmlFormatter(nowrap=True)

    def paint(text: str) -> str:
        if len(text) > MAX_COLOURED_LENGTH or not text.isascii():  # a lexer would drop a byte order mark
            return _plain(text)
        return highlight(safe(text), lexer, formatter).removesuffix("\n")

    return paint


def _rows(file: FileDiff, paint: Callable[[str], str], under: dict[tuple[str, int], str]) -> Markup:
    """Written here, since a template takes several times as long over 10,000 lines."""
    rows, stop = [], 0
    for kind, number, text in file.lines:
        if kind == "hunk":
            rows.append(f'<div class="hunk">{_plain(text)}</div>')
            continue
        finding = "" if kind == "del" else under.get((file.path, number), "")
        button = f'<button type="button" tabindex="{stop}">{number}</button>'
        rows.append(f'<div class="{kind}">{button}<code>{paint(text)}</code></div>{finding}')
        stop = -1  # Tab reaches a file's first line, and the arrow keys reach the rest.
    chunks = (rows[at : at + CHUNK_LINES] for at in range(0, len(rows), CHUNK_LINES))
    return Markup(
        "".join(f'<div class="chunk" style="--rows:{len(own)}">{"".join(own)}</div>' for own in chunks)
    )
