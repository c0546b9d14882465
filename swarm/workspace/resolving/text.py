"""Merging a text: by git, then by keeping both sides' insertions, then by token."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from hive.git import try_git
from swarm.workspace.resolving import formats
from swarm.workspace.resolving.edits import Unresolvable, stretches
from swarm.workspace.resolving.insertions import keep_both
from swarm.workspace.resolving.tokens import merge_tokens

MAX_CONFLICT_LINES = 5_000
_MARKER = 61  # No line of a real file starts with so many of each sign.
_CONFLICT = re.compile(
    rf"^<{{{_MARKER}}} [^\n]*\n(.*?)^\|{{{_MARKER}}} [^\n]*\n(.*?)"
    rf"^={{{_MARKER}}}\r?\n(.*?)^>{{{_MARKER}}} [^\n]*\n",
    re.MULTILINE | re.DOTALL,
)


def merge_text(path: str, base: str, ours: str, theirs: str) -> str | None:
    """None if a conflict remains, or if the result is not sound."""
    newline = "\r\n" if "\r\n" in ours else "\n"
    ended = [text + newline if text and text[-1] != "\n" else text for text in (base, ours, theirs)]
    kinds = {"is_prose": formats.is_prose(path), "is_data": formats.is_data(path, ours)}
    if (marked := _by_git(*ended)) is None:
        return None
    # Lines that merge whole can still be unsound, as two last entries of a JSON object are.
    for by_line in (True, False):
        with suppress(Unresolvable):
            merged = _resolve_all(marked, by_line=by_line, **kinds)
            if not (ours.endswith("\n") or theirs.endswith("\n")):
                merged = merged.removesuffix(newline)
            if formats.is_sound(path, base, ours, theirs, merged):
                return merged
            continue
        break
    return None


def _by_git(base: str, ours: str, theirs: str) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (("base", base), ("ours", ours), ("theirs", theirs)):
            Path(folder, name).write_bytes(os.fsencode(text))
        done = try_git(
            folder, "merge-file", "-p", "--diff3", f"--marker-size={_MARKER}", "ours", "base", "theirs"
        )
    return done.stdout if 0 <= done.returncode < 128 else None


def _resolve_all(marked: str, *, by_line: bool, is_prose: bool, is_data: bool) -> str:
    def resolve(conflict: re.Match[str]) -> str:
        ours, base, theirs = conflict.groups()
        if by_line or not base:
            return _merge_lines(base, ours, theirs, is_prose=is_prose, is_data=is_data)
        return merge_tokens(base, ours, theirs, only_insertions=is_prose)

    return _CONFLICT.sub(resolve, marked)


def _merge_lines(base: str, ours: str, theirs: str, *, is_prose: bool, is_data: bool) -> str:
    sides = [re.findall(r"[^\n]*\n", text) for text in (base, ours, theirs)]
    if max(map(len, sides)) > MAX_CONFLICT_LINES:
        raise Unresolvable
    merged: list[str] = []
    for stretch in stretches(*sides):
        was, mine, yours = (lines[part] for lines, part in zip(sides, stretch, strict=True))
        if yours in (was, mine):
            merged += mine
        elif mine == was:
            merged += yours
        elif not was:
            merged += keep_both(mine, yours, is_prose=is_prose, is_data=is_data)
        else:
            # No gate reads prose, so nothing would notice if two rewordings made nonsense together.
            merged.append(merge_tokens(*map("".join, (was, mine, yours)), only_insertions=is_prose))
    return "".join(merged)
