"""The patterns by which npm, pnpm, uv and Cargo name the members of a monorepo."""

import posixpath
from collections.abc import Collection
from fnmatch import fnmatch

from swarm.listings import is_within


def is_member(folder: str, root: str, patterns: Collection[str]) -> bool:
    """Whether a monorepo's patterns name the folder. A pattern that starts with `!` leaves folders out."""
    if folder == root or not is_within(folder, root):
        return False
    parts = folder.removeprefix(root).strip("/").split("/")
    matching = [p for p in patterns if _matches(parts, posixpath.normpath(p.lstrip("!")).split("/"))]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    reached = {0}  # how many of the parts the pattern may have used up so far
    for each in pattern:
        if each == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatch(parts[at], each)}
    return len(parts) in reached
