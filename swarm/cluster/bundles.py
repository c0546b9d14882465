"""Commits as git bundles, which hold only what the other side lacks."""

import subprocess
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path

from hive.errors import Refusal
from hive.git import environment, git

MOST_LOOSE_BYTES = 200_000  # a pack for every small bundle would slow each later git command


def write_bundle(root: Path, path: Path, refs: Iterable[str], theirs: Iterable[str]) -> None:
    wanted = "".join([*(f"{ref}\n" for ref in refs), *(f"^{commit}\n" for commit in theirs)])
    git(root, "bundle", "create", "-q", str(path), "--stdin", stdin=wanted)


def read_bundle(root: Path, path: Path, ref_for: Callable[[str, str], str | None]) -> list[str]:
    """Take in its objects. `ref_for(commit, ref)` names each tip here, or drops it. Returns the names."""
    with path.open("rb", buffering=0) as file:
        header = takewhile(bytes.strip, iter(file.readline, b""))  # a blank line, then the pack
        named = [line.decode().split() for line in header if line[:1] not in b"#@-"]
        small = path.stat().st_size <= MOST_LOOSE_BYTES
        command = ["unpack-objects", "-q"] if small else ["index-pack", "--stdin", "--fix-thin"]
        done = subprocess.run(
            ["git", "-C", root, *command], stdin=file, capture_output=True, env=environment()
        )
    if done.returncode:
        raise Refusal(
            "git", f"A bundle could not be read into {root}: {done.stderr.decode(errors='replace')}"
        )
    refs = {ours: commit for commit, ref in named if (ours := ref_for(commit, ref))}
    git(root, "update-ref", "--stdin", stdin="".join(f"update {ref} {to}\n" for ref, to in refs.items()))
    return list(refs)


def present(root: Path, commits: list[str]) -> list[str]:
    """Those that this repository has."""
    lines = git(root, "cat-file", "--batch-check", stdin="".join(f"{commit}\n" for commit in commits))
    return [line.split()[0] for line in lines.splitlines() if line.split()[1] == "commit"]
