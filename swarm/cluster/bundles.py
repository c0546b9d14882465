"""Commits as git bundles, which hold only what the other side lacks."""

import re
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from hive.errors import Refusal
from hive.git import environment, git
from swarm.cluster.messages import Part

PART_BYTES = 8_000_000  # a bundle travels in parts, so that its size costs nobody memory
MOST_LOOSE_BYTES = 200_000  # a pack for every small bundle would slow each later git command
_HEADER_LINE = re.compile(
    rb"(?:# v[23] git bundle|@object-format=\w+|-(?P<needed>[0-9a-f]{40,64})(?: .*)?"
    rb"|(?P<tip>[0-9a-f]{40,64}) (?P<ref>refs/\S+))\n"
)


def write_bundle(root: Path, path: Path, refs: Iterable[str], theirs: Iterable[str]) -> None:
    wanted = "".join([*(f"{ref}\n" for ref in refs), *(f"^{commit}\n" for commit in theirs)])
    git(root, "bundle", "create", "-q", str(path), "--stdin", stdin=wanted)


def read_part(path: Path, offset: int) -> Part:
    with path.open("rb") as file:
        file.seek(offset)
        return Part(path.name, offset, file.read(PART_BYTES), offset + PART_BYTES >= path.stat().st_size)


def read_bundle(root: Path, path: Path, ref_for: Callable[[str, str], str | None]) -> list[str]:
    """Take in its objects. `ref_for(commit, ref)` names each tip here, or drops it. Returns the names."""
    with path.open("rb", buffering=0) as file:  # git reads on from where the header ends
        needed, tips = _read_header(file)
        if missing := set(needed) - set(present(root, needed)):
            raise Refusal("git", f"A bundle builds on commit {min(missing)[:10]}, which {root} lacks.")
        small = path.stat().st_size <= MOST_LOOSE_BYTES
        command = ["unpack-objects", "-q"] if small else ["index-pack", "--stdin", "--fix-thin"]
        done = subprocess.run(
            ["git", "-C", root, *command], stdin=file, capture_output=True, env=environment()
        )
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise Refusal("storage", f"A bundle could not be read into {root}: {said}. Check free disk space.")
    refs = {ours: commit for ref, commit in tips.items() if (ours := ref_for(commit, ref))}
    git(root, "update-ref", "--stdin", stdin="".join(f"update {ref} {to}\n" for ref, to in refs.items()))
    return list(refs)


def _read_header(file: BinaryIO) -> tuple[list[str], dict[str, str]]:
    """The commits that it builds on, and its tips by ref. See gitformat-bundle(5)."""
    needed, tips = [], {}
    while (line := file.readline()) != b"\n":
        if not (found := _HEADER_LINE.fullmatch(line)):
            raise Refusal("git", f"A bundle's header is damaged at {line[:80]!r}.")
        if found["needed"]:
            needed.append(found["needed"].decode())
        elif found["tip"]:
            tips[found["ref"].decode(errors="surrogateescape")] = found["tip"].decode()
    return needed, tips


def present(root: Path, commits: list[str]) -> list[str]:
    """Those that this repository has."""
    if not commits:
        return []
    lines = git(root, "cat-file", "--batch-check", stdin="".join(f"{commit}\n" for commit in commits))
    return [line.split()[0] for line in lines.splitlines() if line.split()[1] == "commit"]


def refs_under(root: Path, prefix: str) -> list[str]:
    """Newest first."""
    return git(root, "for-each-ref", "--sort=-committerdate", "--format=%(refname)", prefix).split()
