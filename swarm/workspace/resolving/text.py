"""Merging a text: by git, then by keeping both sides' insertions, then by token, then by mergiraf."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hive.git import try_git
from swarm.workspace.resolving import formats
from swarm.workspace.resolving.edits import Contradiction, Unresolvable, stretches
from swarm.workspace.resolving.insertions import keep_both
from swarm.workspace.resolving.tokens import merge_tokens

MAX_CONFLICT_LINES = 2_000
MAX_MERGIRAF_SECONDS = 30
_BOM = "\ufeff"
_MARKER = 61  # No line of a real file starts with exactly so many of each sign.
_CONFLICT = re.compile(
    rf"^<{{{_MARKER}}} [^\n]*\n(?P<ours>.*?)^\|{{{_MARKER}}} [^\n]*\n(?P<base>.*?)"
    rf"^={{{_MARKER}}}\r?\n(?P<theirs>.*?)^>{{{_MARKER}}} [^\n]*\n",
    re.MULTILINE | re.DOTALL,
)
# An import or an export of several names, or a list of strings that is given a name.
_NAME_LIST = re.compile(
    r"""(from \S+ import|import|export|(pub )?use)\s[\w\s.,:*(){}]*+(["'][^"']*["'])?;?\s*"""
    r"""|module\.exports = \{[\w\s,]*\};?\s*"""
    r"""|[\w .:\[\]]+= \[\s*+(["'][^"']*["'](,\s*+)?)*\s*\];?\s*"""
)


class Sides(NamedTuple):
    base: str
    ours: str
    theirs: str


class Resolution(NamedTuple):
    text: str
    needs_gate: bool  # It does more than put additions side by side, and only running it can check that.


def merge_text(path: str, sides: Sides) -> Resolution | None:
    """None if a conflict remains, or if no result is sound."""
    mark = _BOM if sides.ours.startswith(_BOM) else ""
    sides = Sides(*(text.removeprefix(_BOM) for text in sides))
    newline = "\r\n" if "\r\n" in sides.ours else "\n"
    if any(f"\n{'<' * _MARKER} " in f"\n{text}" for text in sides):  # It would pass for a conflict of git's.
        return None
    versions = formats.Versions(path, *sides)
    is_prose, is_data = formats.is_prose(path), versions.is_data()
    with tempfile.TemporaryDirectory() as folder, suppress(Contradiction):
        for name, text in sides._asdict().items():
            ended = text + newline if text and not text.endswith("\n") else text
            Path(folder, name).write_bytes(os.fsencode(ended))
        for text, only_adds in _candidates(Path(folder), path, is_prose=is_prose, is_data=is_data):
            if not (sides.ours.endswith("\n") or sides.theirs.endswith("\n")):
                text = text.removesuffix(newline)
            if versions.is_sound(text):
                only_adds &= bool(sides.base)  # Each side may have meant its new file to be the whole.
                return Resolution(mark + text, needs_gate=not (only_adds or is_prose or is_data))
    return None


def _candidates(folder: Path, path: str, *, is_prose: bool, is_data: bool) -> Iterator[tuple[str, bool]]:
    """Each merge that a method finds of the files in the folder, and whether both sides only added."""
    done = try_git(
        folder, "merge-file", "-p", "--diff3", f"--marker-size={_MARKER}", "ours", "base", "theirs"
    )
    if not 0 <= done.returncode < 128:
        return
    conflicts = [Sides(**found.groupdict()) for found in _CONFLICT.finditer(done.stdout)]
    between = _CONFLICT.split(done.stdout)[:: _CONFLICT.groups + 1]
    with suppress(Unresolvable):
        resolved = [_merge_lines(each, is_prose=is_prose, is_data=is_data) for each in conflicts]
        yield "".join(map(str.__add__, between, [*resolved, ""])), all(map(_only_adds, conflicts))
    if is_data:  # Whole lines may not do, since two first entries of a table need a comma between them.
        with suppress(Unresolvable):
            texts = (os.fsdecode((folder / name).read_bytes()) for name in Sides._fields)
            yield merge_tokens(*texts, only_insertions=False), False
    if not is_prose and (by_syntax := _by_mergiraf(folder, path)) is not None:
        yield by_syntax, False


def _only_adds(conflict: Sides) -> bool:
    if not conflict.base:
        return True
    old, ours, theirs = (set(re.findall(r"\w+", text)) for text in conflict)
    return old <= ours & theirs and all(map(_NAME_LIST.fullmatch, conflict))


def _merge_lines(conflict: Sides, *, is_prose: bool, is_data: bool) -> str:
    sides = [re.findall(r"[^\n]*\n", text) for text in conflict]
    if conflict.base and max(map(len, sides)) > MAX_CONFLICT_LINES:
        raise Unresolvable
    merged: list[str] = []
    for stretch in stretches(*sides):
        was, ours, theirs = (lines[part] for lines, part in zip(sides, stretch, strict=True))
        if theirs in (was, ours):
            merged += ours
        elif ours == was:
            merged += theirs
        elif not was:
            merged += keep_both(ours, theirs, is_prose=is_prose, is_data=is_data)
        else:
            # No gate reads prose, so nothing would notice if two rewordings made nonsense together.
            merged.append(merge_tokens(*map("".join, (was, ours, theirs)), only_insertions=is_prose))
    return "".join(merged)


def _by_mergiraf(folder: Path, path: str) -> str | None:
    """It is called as git calls it, and so writes its result over ours."""
    if program := shutil.which("mergiraf"):
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                [program, "merge", "--git", "base", "ours", "theirs", "-p", f"./{path}"],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=MAX_MERGIRAF_SECONDS,
                check=True,
            )
            text = os.fsdecode((folder / "ours").read_bytes())
            return None if re.search(r"^<{7}", text, re.MULTILINE) else text
    return None
