"""Moving commits from one repository to another, as a git pack of the objects that the other lacks."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from hive.errors import Refusal
from swarm.workspace.objects import LOW_MEMORY, StartGit, git_in, output_of


def revision_lines(tips: Iterable[str], known: Iterable[str]) -> str:
    """What git's `--stdin` reads as the history of `tips`, less that of the `known` commits."""
    return "".join([*(f"{tip}\n" for tip in tips), *(f"^{commit}\n" for commit in known)])


def packing(
    git: StartGit, tips: Iterable[str], known: Iterable[str], *options: str
) -> AbstractContextManager[IO[bytes]]:
    """A stream of the pack that takes a repository from the `known` commits to the `tips`."""
    wanted = [revision_lines(tips, known).encode()]
    return output_of(git, "pack-objects", "--revs", "--stdout", "-q", *options, stdin=wanted)


def unpack(root: Path, pack: IO[bytes], *, keep_packed: bool = False) -> None:
    """Add a pack's objects to a repository. They are stored loose, unless `keep_packed`."""
    command = ["index-pack", "--stdin", "--fix-thin"] if keep_packed else ["unpack-objects", "-q"]
    child = git_in(root)(*LOW_MEMORY, *command, stdin=pack, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = " ".join(os.fsdecode(child.communicate()[1]).split())
    if child.returncode:
        raise Refusal("storage", f"Commits could not be added to {root}: {said}. Check free disk space.")
