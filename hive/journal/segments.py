"""Reading the journal's files from commits of the state branch."""

import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from hive.errors import Refusal
from hive.git import environment, git, try_git
from hive.repo import Repo

SUFFIX = ".jsonl"
MAX_BYTES = 20_000_000  # ours stay under 8 MB


class Difference(NamedTuple):
    added: dict[str, str]  # blob ids by path
    lost: bool  # the older commit has a segment that the newer one lacks


def difference(repo: Repo, old: str, new: str) -> Difference:
    """The segments that `new` has and `old` lacks. With no `old`, all of them. It costs only what differs."""
    old = old or git(repo.common_dir, "hash-object", "-t", "tree", "--stdin")
    compare = ("diff-tree", "-r", "--no-renames", old, new)
    if any((repo.common_dir / "objects/pack").glob("*.promisor")):
        # A blobless clone fetches what a diff needs in one request. Reading would fetch file by file.
        git(repo.common_dir, *compare, "--shortstat")
    fields = git(repo.common_dir, *compare, "-z").split("\0")
    added, lost = {}, False
    for change, path in zip(fields[:-1:2], fields[1::2], strict=True):
        _, mode, _, blob, status = change.split()
        if path.endswith(SUFFIX):
            lost |= status != "A"
            if mode.startswith("100"):
                added[path] = blob
    return Difference(added, lost)


def exists(repo: Repo, commit: str) -> bool:
    return not try_git(repo.common_dir, "cat-file", "-e", f"{commit}^{{tree}}").returncode


def read(repo: Repo, blobs: list[str]) -> Iterator[bytes]:
    """The content of each blob, one in memory at a time."""
    if not blobs:
        return
    command = ["git", "-C", str(repo.common_dir), "cat-file", "--batch"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment()
    ) as cat:
        assert cat.stdin and cat.stdout
        # Sixty ids fit in the smallest pipe, so writing never waits on our own reading.
        for start in range(0, len(blobs), 60):
            batch = blobs[start : start + 60]
            cat.stdin.write("".join(f"{blob}\n" for blob in batch).encode())
            cat.stdin.flush()
            for blob in batch:
                header = cat.stdout.readline().split()
                size = int(header[2]) + 1 if len(header) == 3 else 0
                if size > MAX_BYTES:  # every clone skips it as one bad line, which `swarm doctor` names
                    for left in range(size, 0, -MAX_BYTES):
                        cat.stdout.read(min(left, MAX_BYTES))
                    yield b"too large"
                    continue
                content = cat.stdout.read(size)
                if not size or len(content) < size:
                    raise Refusal("git", f"Git cannot read the journal's object {blob}. Run `swarm doctor`.")
                yield content[:-1]


def lines_of(segment: bytes) -> list[str]:
    return [line for raw in segment.decode("utf-8-sig", "replace").split("\n") if (line := raw.strip())]
