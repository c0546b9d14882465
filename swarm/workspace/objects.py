"""Reading git's objects in pieces, so that the size of a change does not decide how much memory we use."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from hive.errors import Refusal
from hive.git import MAX_TEXT_BYTES, environment
from swarm.listings import COMMIT_ID

# Starts git on one repository: `git(*args, **popen_options)`.
StartGit = Callable[..., "subprocess.Popen[bytes]"]

CHUNK_BYTES = 1 << 20
LOW_MEMORY = (
    *("-c", f"core.bigFileThreshold={MAX_TEXT_BYTES}", "-c", "core.deltaBaseCacheLimit=16m"),
    *("-c", "core.packedGitWindowSize=4m", "-c", "core.packedGitLimit=32m"),
)


class GitObject(NamedTuple):
    id: str
    kind: str
    path: str
    chunks: Iterator[bytes]  # valid until the next object is read


def git_in(root: Path) -> StartGit:
    def start(*args: str, **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(["git", "-C", root, *args], env=environment(), **options)

    return start


@contextmanager
def output_of(
    git: StartGit, *args: str, stdin: Iterable[bytes] = (), check: bool = True
) -> Iterator[IO[bytes]]:
    """Git's output as a stream. If the block leaves some of it unread, git is stopped."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.writelines(stdin)
        given.seek(0)
        with git(*LOW_MEMORY, *args, stdin=given, stdout=subprocess.PIPE, stderr=errors) as child:
            assert child.stdout
            yield child.stdout
            if child.stdout.read(1):
                child.terminate()
            elif child.wait() and check:
                errors.seek(0)
                said = " ".join(os.fsdecode(errors.read(2000)).split())
                raise Refusal("git", f"`git {' '.join(args)[:80]}` failed: {said}")


def text_of(git: StartGit, *args: str, stdin: str = "", check: bool = True) -> str:
    with output_of(git, *args, stdin=[os.fsencode(stdin)], check=check) as output:
        return os.fsdecode(output.read())


def read_objects(git: StartGit, lines: Iterable[str]) -> Iterator[GitObject]:
    """The objects that the lines name. Each line is an id, which a space and a path may follow."""
    batch = ("cat-file", "--buffer", "--batch=%(objectname) %(objecttype) %(objectsize) %(rest)")
    with output_of(git, *batch, stdin=(os.fsencode(f"{line}\n") for line in lines)) as output:
        while header := os.fsdecode(output.readline()).removesuffix("\n"):
            if header.count(" ") < 3:
                raise Refusal("git", f"Git could not read an object ({header}). Run `git fsck`.")
            id, kind, size, path = header.split(" ", 3)
            chunks = _chunks(output, int(size))
            yield GitObject(id, kind, path, chunks)
            for _ in chunks:
                pass
            output.read(1)


def _chunks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    while size and (chunk := stream.read(min(size, CHUNK_BYTES))):
        size -= len(chunk)
        yield chunk


def is_binary(start: bytes) -> bool:
    """Git's own test, on the first bytes of a file."""
    return b"\0" in start[:8000]


class PathChange(NamedTuple):
    """One changed path. A side on which it is not a file has no blob, and a size of 0."""

    old_path: str
    path: str
    old_blob: str
    blob: str
    old_size: int
    size: int


def changes_between(root: Path, old: str, new: str, *, renames: bool = True) -> tuple[PathChange, ...]:
    """Found without reading any file, so only one that moved unchanged counts as renamed."""
    is_fixed = COMMIT_ID.fullmatch(old) and COMMIT_ID.fullmatch(new)
    return (_remembered_changes if is_fixed else _changes)(
        root, old, new, "-M100%" if renames else "--no-renames"
    )


def _changes(root: Path, old: str, new: str, moves: str) -> tuple[PathChange, ...]:
    git = git_in(root)
    words = iter(text_of(git, "diff-tree", "-r", "-z", moves, old, new).split("\0")[:-1])
    listed = []
    for said in words:
        old_mode, mode, old_id, id, status = said[1:].split()
        old_path = next(words)
        path = next(words) if status[0] == "R" else old_path
        old_blob, blob = (
            id if mode[:2] in ("10", "12") else "" for mode, id in ((old_mode, old_id), (mode, id))
        )
        listed.append((old_path, path, old_blob, blob))
    blobs = dict.fromkeys(blob for entry in listed for blob in entry[2:] if blob)
    said = text_of(git, "cat-file", "--buffer", "--batch-check=%(objectsize)", stdin="\n".join(blobs))
    sizes = {blob: int(size) for blob, size in zip(blobs, said.splitlines(), strict=True) if size.isdecimal()}
    return tuple(PathChange(*entry, sizes.get(entry[2], 0), sizes.get(entry[3], 0)) for entry in listed)


_remembered_changes = lru_cache(maxsize=8)(_changes)  # each check of a finished attempt asks for the same
