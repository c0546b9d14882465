"""Finding one kind of file in commit after commit, without reading the whole tree each time."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal
from hive.git import git

MAX_REMEMBERED_COMMITS = 4
COMMIT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_TREE_ENTRY = re.compile(r"(\d+) \w+ (\w+)\t([^\0]+)\0")
_CHANGE = re.compile(r":\d+ (\d+) \w+ (\w+) \w\0([^\0]+)\0")
_remembered_git = lru_cache(maxsize=8)(git)


class TreeEntry(NamedTuple):
    mode: str
    id: str


def is_within(path: str, folder: str) -> bool:
    """Both are relative to the repository's top, which itself is the empty string."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def raw_diff(root: Path, old: str, new: str) -> str:
    """What `git diff-tree -rz` says. Several parts ask the same at each gate, so it is remembered."""
    is_fixed = COMMIT_ID.fullmatch(old) and COMMIT_ID.fullmatch(new)
    return (_remembered_git if is_fixed else git)(root, "diff-tree", "-r", "-z", "--no-renames", old, new)


class Listing:
    """The files whose paths pass a test. Any thread may ask.

    The first commit is listed whole. A later one costs only its difference from the last.
    """

    def __init__(self, is_wanted: Callable[[str], object]) -> None:
        self._is_wanted = is_wanted
        self._known: dict[tuple[Path, str], dict[str, TreeEntry]] = {}
        self._lock = threading.Lock()  # workspaces that start together wait for one listing

    def of(self, root: Path, commit: str) -> Mapping[str, TreeEntry]:
        """By path, in order."""
        if not COMMIT_ID.fullmatch(commit):
            commit = git(root, "rev-parse", commit)
        with self._lock:
            if (found := self._known.pop((root, commit), None)) is None:
                found = self._find(root, commit)
            self._known[root, commit] = found
            if len(self._known) > MAX_REMEMBERED_COMMITS:
                del self._known[next(iter(self._known))]
            return found

    def _find(self, root: Path, commit: str) -> dict[str, TreeEntry]:
        if last := next((known for place, known in reversed(self._known) if place == root), None):
            with suppress(Refusal):  # git may have pruned the last one
                said = raw_diff(root, last, commit)
                entries = self._known[root, last] | dict(self._wanted(_CHANGE, said))
                return {path: entries[path] for path in sorted(entries) if int(entries[path].mode)}
        return dict(sorted(self._wanted(_TREE_ENTRY, git(root, "ls-tree", "-rz", "--full-tree", commit))))

    def _wanted(self, line: re.Pattern[str], said: str) -> Iterator[tuple[str, TreeEntry]]:
        for found in line.finditer(said):
            if self._is_wanted(found[3]):
                yield found[3], TreeEntry(found[1], found[2])
