"""Merging a lock file by having its package manager write it again, from the merged manifests."""

import os
import posixpath
import threading

from hive.errors import EXPECTED
from hive.locks import locked
from swarm.environments.lock_files import RELOCKING, relock_command
from swarm.workspace.context import RunContext
from swarm.workspace.resolving.text import Sides
from swarm.workspace.workspace import LOCK_FILE_WORKSPACE, Workspace


def merge_lock_file(
    context: RunContext, path: str, sides: Sides, commit: str, stop: threading.Event
) -> str | None:
    """`commit` has the merged manifests, and our side of the lock file."""
    if path.endswith(".sum"):  # Go's is a sorted set of checksums, in which a spare one does no harm.
        base, ours, theirs = (
            set(map(str.strip, text.lstrip("\ufeff").splitlines())) - {""} for text in sides
        )
        if any(len(line.split()) != 3 for line in ours | theirs):  # Sorting would scatter conflict markers.
            return None
        newline = "\r\n" if "\r\n" in sides.ours else "\n"
        return "".join(line + newline for line in sorted((ours | theirs) - (base - ours - theirs)))
    if not (command := relock_command(path, sides.ours)):
        return None
    text = _written_by(context, command, path, commit, stop)
    is_usable = text is not None and _keeps_both(sides, text) and context.secrets.mask(text) == text
    return text if is_usable else None


def _written_by(
    context: RunContext, command: list[str], path: str, commit: str, stop: threading.Event
) -> str | None:
    # The runner's server merges too, in another process.
    with locked(context.logs / "lock-files.lock"):
        workspace = Workspace(context, LOCK_FILE_WORKSPACE)
        try:
            workspace.check_out(commit)
            argv = ["sh", "-c", 'cd "./$0" && exec "$@"', posixpath.dirname(path), *command]
            ended = workspace.run(
                argv, context.logs / "lock-files.log", context.gate_seconds, stop, RELOCKING
            )
            file = workspace.path / path
            if ended.ending != "exited" or ended.code or file.resolve() != workspace.path.resolve() / path:
                return None
            return os.fsdecode(file.read_bytes())
        except EXPECTED:
            return None
        finally:
            workspace.give_back()


def _keeps_both(sides: Sides, text: str) -> bool:
    """It starts from our side, so it could undo an upgrade of theirs, or change what neither had changed."""
    base, ours, theirs, new = ({line.strip(" \t\r,") for line in each.split("\n")} for each in (*sides, text))
    return ours & theirs <= new and new.isdisjoint(base - theirs)
