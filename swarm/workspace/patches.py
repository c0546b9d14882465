"""Reading what a change does, in bounded memory.

Git needs up to seventy times a file's size to make its patch, so it is asked only about files that are small.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from hive.git import try_git
from swarm.workspace.commits import readable
from swarm.workspace.leaks import FILE_MASK
from swarm.workspace.objects import PathChange, StartGit, changes_between, git_in, output_of, read_objects

MAX_FILE_BYTES = 2_000_000  # of both sides together
MAX_TOTAL_BYTES = 16_000_000
MAX_FILES = 500  # for one call of git, and more than a patch for reading has room for
MAX_MERGED_BYTES = 64_000_000  # a larger file is not searched for conflict markers
MAX_NAMED = 20
MIN_SHARE = 1_000  # less of a file's patch tells a reader nothing

_ANY_MARKER = re.compile(rb"\n((?:<{7}|>{7})(?: [^\n]{0,200}|(?=\r?\n)))")
_OUR_MARKER = re.compile(rb"\n(<{7} [0-9a-f]{40})")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)
_FILE_MASK = re.compile(re.escape(FILE_MASK.encode()))


def patch_for_reading(root: Path, old: str, new: str, most: int = 60_000) -> str:
    """About `most` characters. Small changes are shown whole, and large ones share the room that is left."""
    git = git_in(root)
    changes = changes_between(root, old, new)
    small = _smallest(changes)[:MAX_FILES]
    summary = ("--stat=110", f"--stat-count={max(most // 600, 1)}")
    parts = [readable(part[: most + 1]) for part in _patches(git, old, new, small, "-M", *summary)]
    shown, room = [""] * len(parts), most
    for done, at in enumerate(sorted(range(len(parts)), key=lambda at: (at > 0, len(parts[at])))):
        share = room if at == 0 else min(max(room // (len(parts) - done), MIN_SHARE), room)
        if len(parts[at]) <= share:
            shown[at] = parts[at]
        elif share >= MIN_SHARE:
            shown[at] = parts[at][: parts[at].rfind("\n", 0, share) + 1] + "[Cut.]\n"
        room = max(room - len(shown[at]), 0)
    if left := sorted(set(changes).difference(small), key=lambda change: (-_cost(change), change.path)):
        named = [f"{change.path} ({change.size or change.old_size:,} bytes)" for change in left[:MAX_NAMED]]
        more = f", and {len(left) - MAX_NAMED:,} more files" if len(left) > MAX_NAMED else ""
        notes = [readable(f"[Also changed, but too much to show: {', '.join(named)}{more}.]\n")]
    else:
        notes = []
    if shown != parts:
        notes.append(f"[Cut at {most:,} characters. Read the files for the rest.]\n")
    return "".join(shown + notes).removesuffix("\n")


def moved_line(root: Path, old: str, new: str, path: str, line: int) -> int | None:
    """The number in `new` of a line of `old`, or None if it was changed or cannot be found."""
    diff = try_git(root, "--literal-pathspecs", "diff-tree", "--unified=0", "--text", old, new, "--", path)
    moved = line
    for hunk in _HUNK.finditer(diff.stdout):
        start, removed, added = int(hunk[1]), int(hunk[2] or 1), int(hunk[3] or 1)
        if start <= line < start + removed:
            return None
        if start < line:
            moved += added - removed
    return None if diff.returncode else moved


def with_markers(root: Path, old: str, new: str, paths: Collection[str]) -> list[str]:
    """Those of the paths to which the change adds conflict markers."""
    if not paths:
        return []
    changes = changes_between(root, old, new)
    return _gaining(git_in(root), [change for change in changes if change.path in paths], _ANY_MARKER)


def left_unresolved(root: Path, old: str, new: str) -> list[str]:
    """The paths that have gained a marker of our own merge, which labels each side with its commit."""
    return _gaining(git_in(root), changes_between(root, old, new), _OUR_MARKER)


def left_masked(root: Path, old: str, new: str) -> list[str]:
    """The paths that have gained the words which stand in for a secret in saved work."""
    return _gaining(git_in(root), changes_between(root, old, new), _FILE_MASK)


def _gaining(git: StartGit, changes: Sequence[PathChange], marker: re.Pattern[bytes]) -> list[str]:
    changes = [change for change in changes if max(change.old_size, change.size) <= MAX_MERGED_BYTES]
    blobs = {blob for change in changes if change.blob for blob in (change.old_blob, change.blob) if blob}
    markers: dict[str, Counter[bytes]] = {"": Counter()}
    for blob in read_objects(git, blobs):
        rest, markers[blob.id] = b"\n", Counter()
        for chunk in blob.chunks:
            lines, _, last = (rest + chunk).rpartition(b"\n")
            markers[blob.id].update(marker.findall(lines + b"\n"))
            rest = b"\n" + last[:300]
        markers[blob.id].update(marker.findall(rest + b"\n"))
    return [
        change.path for change in changes if change.blob and markers[change.blob] - markers[change.old_blob]
    ]


def _cost(change: PathChange) -> int:
    return 0 if change.blob == change.old_blob else change.old_size + change.size


def _smallest(changes: Sequence[PathChange]) -> list[PathChange]:
    """As many as the limits allow. Files that only moved come last, or they could crowd out the edits."""
    chosen, total = [], 0
    for change in sorted(changes, key=lambda change: (change.path != change.old_path, _cost(change))):
        if _cost(change) <= min(MAX_FILE_BYTES, MAX_TOTAL_BYTES - total):
            chosen.append(change)
            total += _cost(change)
    return chosen


def _patches(
    git: StartGit, old: str, new: str, changes: Sequence[PathChange], *options: str
) -> Iterator[str]:
    """What git says before the first patch, and then the patch of each file."""
    if not changes:
        return
    paths = {path for change in changes for path in (change.old_path, change.path)}
    part = bytearray()
    with output_of(
        git, "--literal-pathspecs", "diff-tree", "-r", "-p", *options, old, new, "--", *paths
    ) as said:
        for line in said:
            if line.startswith(b"diff --git "):
                yield os.fsdecode(bytes(part))
                part.clear()
            part += line
    yield os.fsdecode(bytes(part))
