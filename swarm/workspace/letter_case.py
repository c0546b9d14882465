"""Disks that ignore letter case, as those of macOS do. There git sees no rename from `A.js` to `a.js`."""

import os
import posixpath
from collections import Counter
from functools import cache
from pathlib import Path
from unicodedata import normalize

from swarm.workspace.repository import PrivateRepository


class Spellings:
    """How the paths of a workspace's index are spelt on its disk."""

    def __init__(self, repository: PrivateRepository) -> None:
        self._repository = repository
        listed = repository.on_tree("ls-files", "-z", "--stage").split("\0")
        entries = (entry.partition("\t") for entry in listed if entry)
        self._blobs = {path: details.split()[1] for details, _, path in entries}
        self._places = sorted({place for path in self._blobs for place in _with_folders(path)})
        self._counts = Counter(map(_folded, self._places))
        self._names_in = cache(self._list)
        self._on_disk = {"": ""}
        for place in self._places:  # Folders come before what they hold.
            folder, name = posixpath.split(place)
            names = self._names_in(self._on_disk[folder]).get(_folded(name), [])
            # git stores accents composed, however the disk has them.
            is_respelt = len(names) == 1 and normalize("NFC", names[0]) != normalize("NFC", name)
            if is_respelt and self._counts[_folded(place)] == 1:
                name = normalize("NFC", names[0])
            self._on_disk[place] = posixpath.join(self._on_disk[folder], name)

    def renamed(self) -> dict[str, str]:
        return {path: self._on_disk[path] for path in self._blobs if self._on_disk[path] != path}

    def restore(self) -> None:
        """Spell the disk as the index does. A checkout leaves a folder's old name if it holds other files."""
        for place in self._places:
            folder, name = posixpath.split(place)
            if (found := posixpath.basename(self._on_disk[place])) != name:
                Path(self._repository.tree, folder, found).rename(self._repository.tree / place)

    def overwritten(self) -> set[str]:
        """Files that only look changed, since the commit has two spellings and the disk holds one file."""
        twins: dict[str, list[str]] = {}
        for path in self._blobs:
            if self._counts[_folded(path)] > 1:
                twins.setdefault(_folded(path), []).append(path)
        found = set()
        for paths in twins.values():
            folder, name = posixpath.split(paths[0])
            names = self._names_in(self._on_disk[folder]).get(_folded(name), [])
            if len(names) != 1 or not os.path.isfile(file := Path(self._repository.tree, folder, names[0])):
                continue
            if self._repository.on_tree("hash-object", "--", str(file)) in map(self._blobs.get, paths):
                found.update(paths)
        return found

    def _list(self, folder: str) -> dict[str, list[str]]:
        path, names = self._repository.tree / folder, dict[str, list[str]]()
        if os.access(path, os.R_OK) and path.is_dir() and path.resolve() == path:  # Never through a link.
            for name in os.listdir(path):
                names.setdefault(_folded(name), []).append(name)
        return names


def _with_folders(path: str) -> list[str]:
    return [path, *(path[:at] for at, letter in enumerate(path) if letter == "/")]


def _folded(path: str) -> str:
    return normalize("NFC", path).lower()
