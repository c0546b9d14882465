"""A commit's files, read through one `git ls-tree` and one `git cat-file --batch`."""

import posixpath
import re
import subprocess
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from hive.git import environment, try_git
from hive.parsing import parse_toml, parse_yaml, table
from swarm.editing import jsonc

MAX_BYTES = 500_000

Table = dict[str, Any]


class Tree:
    """A file that is missing, damaged or too large reads as empty, and `unread` says why."""

    def __init__(self, root: Path, commit: str = "HEAD") -> None:
        listing = try_git(root, "ls-tree", "-r", "-z", "--full-tree", commit).stdout
        entries = (entry.partition("\t") for entry in listing.split("\0"))
        # Only regular files: the mode of a link or a submodule does not start with 100.
        self.files = {path: about[12:] for about, _, path in entries if about.startswith("100")}
        self.unread: dict[str, str] = {}
        self._root = root
        self._git: subprocess.Popen[bytes] | None = None
        self._parsed: dict[tuple[str, object], Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_git()

    @cached_property
    def folders(self) -> dict[str, list[str]]:
        """The names of the files directly in each folder."""
        found: dict[str, list[str]] = {"": []}
        for path in self.files:
            folder, _, name = path.rpartition("/")
            found.setdefault(folder, []).append(name)
        for folder in list(found):
            while (folder := folder.rpartition("/")[0]) not in found:
                found[folder] = []
        return found

    def files_in(self, folder: str) -> list[str]:
        """The files at any depth below a folder."""
        paths = self._sorted
        # "0" is the character after "/".
        return paths[bisect_left(paths, folder + "/") : bisect_left(paths, folder + "0")] if folder else paths

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)

    def first(self, folder: str, *names: str) -> str:
        """The path of the first of these files that the folder has, or an empty string."""
        return next((path for name in names if (path := join(folder, name)) in self.files), "")

    def text(self, path: str) -> str:
        if path not in self.files:
            return ""
        if (path, None) not in self._parsed:
            text = self._blob(path).decode("utf-8-sig", "replace")
            if "\0" in text:  # Windows PowerShell saves UTF-16, which no task runner reads
                self.unread[path], text = "is not UTF-8 text", ""
            self._parsed[path, None] = re.sub(r"\r\n?", "\n", text)
        return str(self._parsed[path, None])

    def parsed(self, path: str, parse: Callable[[str], Any]) -> Any:
        """What `parse` makes of the file, worked out once. It is None if `parse` refuses the text."""
        if (path, parse) not in self._parsed:
            try:
                self._parsed[path, parse] = parse(text) if (text := self.text(path)).strip() else None
            except (ValueError, RecursionError) as error:
                self.unread[path] = f"is not valid ({' '.join(str(error).split())[:200]})"
                self._parsed[path, parse] = None
        return self._parsed[path, parse]

    def give_up(self, path: str, cause: str) -> None:
        """Note that a part of the file lies past a limit. The rest of it is still used."""
        self.unread.setdefault(path, f"is read only in part ({cause})")

    def json(self, path: str) -> Table:
        return table(self.parsed(path, jsonc.parse))

    def toml(self, path: str) -> Table:
        return table(self.parsed(path, parse_toml))

    def yaml(self, path: str) -> Table:
        """A GitLab file may begin with a document that declares its inputs, so this is the last one."""
        return table(self.parsed(path, parse_yaml))

    def _blob(self, path: str) -> bytes:
        if self._git is None:
            self._git = subprocess.Popen(
                ["git", "-C", self._root, "cat-file", "--batch"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=environment(),
            )
        assert self._git.stdin and self._git.stdout
        self._git.stdin.write(f"{self.files[path]}\n".encode())
        self._git.stdin.flush()
        header = self._git.stdout.readline().split()
        if len(header) == 3 and int(header[2]) <= MAX_BYTES:
            data = self._git.stdout.read(int(header[2]) + 1)
            if len(data) > int(header[2]):
                return data[:-1]
        is_large = len(header) == 3 and int(header[2]) > MAX_BYTES
        self.unread[path] = f"is over {MAX_BYTES:,} bytes" if is_large else "cannot be read by git"
        self._stop_git()  # Starting it again is quicker than reading past a huge file.
        return b""

    def _stop_git(self) -> None:
        if self._git:
            with self._git:
                self._git.kill()
            self._git = None


def items(value: Any) -> list[Any]:
    """A list as it is, and a single value as a list of one."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def strings(value: Any) -> list[str]:
    return [each for each in items(value) if isinstance(each, str)]


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def is_true(value: Any) -> bool:
    """In any of YAML's spellings."""
    return string(value).lower() in ("true", "yes", "on")


def join(folder: str, path: str) -> str:
    """A path from the repository's top, which itself is the empty string."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def upwards(folder: str) -> list[str]:
    """The folder, then each one above it."""
    found = [folder]
    while found[-1]:
        found.append(found[-1].rpartition("/")[0])
    return found
