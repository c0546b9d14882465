"""Copying, removing and watching folders of packages.

This code runs outside the sandbox, on folders where a worker may have left links. It follows none of them.
"""

import hashlib
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from swarm import system
from swarm.environments.context import SetupFailed

MAX_SCRIPT_BYTES = 1_000_000
MAX_READ_BYTES = 200_000_000
# Merely using an environment writes these. Python checks its bytecode against the source.
_UNWATCHED = frozenset({"__pycache__", ".lock"})


def is_direct(path: Path) -> bool:
    """Whether no link lies on the way to it, or is it."""
    return os.path.realpath(path) == str(path)


def read(path: Path) -> bytes:
    """A regular file's content. Anything else is empty."""
    if not os.path.isfile(path):
        return b""
    if path.stat().st_size > MAX_READ_BYTES:
        cure = "Make it smaller, or give your own command as `worktree.setup` in swarm.toml."
        raise SetupFailed("too_large", f"{path} is over {MAX_READ_BYTES:,} bytes. {cure}")
    return path.read_bytes()


def read_text(path: Path) -> str:
    return read(path).decode("utf-8-sig", errors="replace")


def names_in(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if folder.is_dir() else []


def remove(path: Path) -> None:
    if not is_direct(path.parent) or not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        shutil.rmtree(path)


def make_room(path: Path) -> None:
    """Leave nothing at the path, and real folders above it."""
    if not is_direct(path.parent):
        raise OSError(f"{path.parent} is a link, and packages are not written through one")
    remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)


def write(path: Path, content: bytes, mode: int = 0o644) -> None:
    make_room(path)
    path.write_bytes(content)
    path.chmod(mode)


def copy(source: Path, target: Path) -> None:
    """A real copy, which shares blocks with the source where the file system can. Links stay links."""
    make_room(target)
    done = subprocess.run(
        [*system.COPY_COMMAND, source, target], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise OSError(f"{source} could not be copied: {done.stderr.strip()[-300:]}")


def walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    pending = [str(folder)] if is_direct(folder) and folder.is_dir() else []
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name not in _UNWATCHED:
                    yield entry
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes when anything under the paths is added, deleted or edited. No program can set a change time."""
    seen = []
    try:
        for path in paths:
            status = path.lstat()
            seen.append(f"{path} {'' if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns}")
            for entry in walk(path):
                if entry.is_dir(follow_symlinks=False):
                    seen.append(entry.path)
                else:
                    status = entry.stat(follow_symlinks=False)
                    seen.append(f"{entry.path} {status.st_ctime_ns} {status.st_size}")
    except OSError:
        return os.urandom(8).hex()  # what is missing or unreadable matches nothing
    return digest(*seen)


def digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:32]


class Move:
    """Folders that were copied to new places, and the edits that point a copy at those places."""

    def __init__(self, places: Mapping[Path, Path]) -> None:
        self._places = {os.fsencode(old): os.fsencode(new) for old, new in places.items()}
        longest_first = sorted(self._places, key=len, reverse=True)
        self._pattern = re.compile(b"(?:%s)(?![\\w.-])" % b"|".join(map(re.escape, longest_first)))

    def apply(self, text: bytes) -> bytes:
        return self._pattern.sub(lambda found: self._places[found[0]], text)

    def repoint_file(self, path: Path) -> None:
        if not is_direct(path) or not path.is_file() or (status := path.stat()).st_size > MAX_SCRIPT_BYTES:
            return
        old = path.read_bytes()
        if b"\0" in old or (new := self.apply(old)) == old:
            return
        first, _, rest = new.partition(b"\n")
        if (python := re.fullmatch(rb"#!(/.*/python[\d.]*)", first)) and (b" " in first or len(first) > 127):
            # The kernel cannot start such an interpreter. These lines are valid in both sh and Python.
            new = b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (python[1], rest)
        write(path, new, stat.S_IMODE(status.st_mode))

    def repoint_link(self, link: str, original: str) -> None:
        """Lead a copied link to the new place of what the original leads to."""
        said = os.readlink(link)
        meant = os.path.normpath(os.path.join(os.path.dirname(original), said))
        wanted = os.fsdecode(self.apply(os.fsencode(meant)))
        is_elsewhere = not self._pattern.match(os.fsencode(meant))
        if is_elsewhere and os.path.isfile(meant) and Path(link).parent.name != "bin":
            copy(Path(meant).resolve(), Path(link))  # a file in a shared cache, and not an interpreter
        elif os.path.normpath(os.path.join(os.path.dirname(link), said)) != wanted:
            os.unlink(link)
            os.symlink(wanted, link)
