"""Sending commits between a coordinator and a host, in parts, so that their size costs nobody memory."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from hive.git import git
from swarm.cluster.messages import Pack, PackPart
from swarm.workspace.objects import git_in
from swarm.workspace.packs import packing, revision_lines, unpack

PART_BYTES = 8_000_000
MAX_LOOSE_BYTES = 200_000  # keeping every small pack would slow each later git command


@dataclass
class Transfer:
    """One repository's end. A pack is a file in `folder` until its last part has passed."""

    root: Path
    folder: Path
    accepted: str  # the prefix of the only refs that the other end may set

    def pack(self, refs: dict[str, str], known: list[str]) -> PackPart:
        """Pack what `refs` add to the `known` commits, and return the first part."""
        path = self.folder / f"{secrets.token_hex(8)}.pack"
        source = packing(git_in(self.root), refs.values(), known, "--thin", "--delta-base-offset")
        with _appending(path) as file, source as stream:
            shutil.copyfileobj(stream, file)
        return self.read(Pack(path.name, path.stat().st_size, refs, known), 0)

    def read(self, pack: Pack, offset: int) -> PackPart:
        with (self.folder / pack.name).open("rb") as file:
            file.seek(offset)
            part = PackPart(pack, offset, file.read(PART_BYTES))
        if part.is_last:
            (self.folder / pack.name).unlink()
        return part

    def receive(self, part: PackPart) -> None:
        with _appending(path := self.folder / part.pack.name) as file:
            file.write(part.data)
        if part.is_last:
            self._add(part.pack, path)

    def present(self, commits: list[str]) -> list[str]:
        """Those that this repository has."""
        lines = git(self.root, "cat-file", "--batch-check", stdin=revision_lines(commits, []))
        return [line.split()[0] for line in lines.splitlines() if line.split()[1] == "commit"]

    def _add(self, pack: Pack, path: Path) -> None:
        with path.open("rb") as file:
            path.unlink()
            unpack(self.root, file, keep_packed=pack.size > MAX_LOOSE_BYTES)
        # This fails if the pack builds on a commit that is not here.
        history = revision_lines(pack.refs.values(), pack.known)
        git(self.root, "rev-list", "--quiet", "--ignore-missing", "--stdin", stdin=history)
        updates = [f"update {ref} {to}\n" for ref, to in pack.refs.items() if ref.startswith(self.accepted)]
        git(self.root, "update-ref", "--stdin", stdin="".join(updates))


def refs_under(root: Path, prefix: str) -> dict[str, str]:
    """Each ref with its commit, newest first."""
    lines = git(root, "for-each-ref", "--sort=-committerdate", "--format=%(refname) %(objectname)", prefix)
    return dict(line.split(" ") for line in lines.splitlines())


@contextmanager
def _appending(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("ab") as file:
            yield file
    except BaseException:
        path.unlink(missing_ok=True)  # half a pack must not keep a disk full
        raise
