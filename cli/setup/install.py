"""Setting up clients, or undoing that."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from cli.setup.changes import FileChange, prune, to_add, to_remove
from cli.setup.clients import command_for_configs, entries_for
from cli.setup.entries import ClientConfig, OwnFile
from cli.setup.guard import HookMove, guard_changes
from hive.errors import Refusal
from hive.tool import Result
from swarm.agents.known import CLIENTS
from swarm.agents.places import COMMAND

GUARD = "git"

_USE = {
    "opencode": "Start opencode and type /orchestrate swarm <task>.",
    "claude": "Start claude and type /orchestrate swarm <task>.",
    "codex": "Start codex, trust this folder and our hooks (/hooks), and type $orchestrate swarm <task>.",
    GUARD: "A commit of a file that another agent holds is now refused.",
}


def set_up(targets: list[str], root: Path | None, *, remove: bool, dry_run: bool) -> Result:
    """`root` is the project, or None for all of the user's projects."""
    if GUARD in targets and root is None:
        raise Refusal("invalid", "The git guard belongs to one repository. Leave out --global.")
    entries: dict[str, ClientConfig] = {}  # by their real file: some link one client's commands to another's
    for client in (target for target in targets if target != GUARD):
        for entry in entries_for(client, root):
            entries.setdefault(os.path.realpath(entry.path), entry)
    changes: list[FileChange | HookMove] = []
    theirs = set()
    for entry in entries.values():
        # Clients later put keys in the user's own files, and keep their modes.
        changes += to_remove(entry) if remove else to_add(entry, 0o666 if root else 0o600)
        if isinstance(entry, OwnFile) and entry.is_the_users():
            theirs.add(entry.path)
    if root and GUARD in targets:
        changes += guard_changes(root, command_for_configs(), remove=remove)
    if not dry_run:
        make_changes(changes, root or Path.home())
    files = [_row(change, root, theirs, dry_run) for change in changes if not change.is_receipt]
    return {"dry_run": dry_run, "files": files, "next": [] if remove else list(_advice(targets, theirs))}


def is_set_up(client: str, root: Path | None) -> bool:
    return any(map(to_remove, entries_for(client, root)))


def _row(change: FileChange | HookMove, root: Path | None, theirs: set[Path], dry_run: bool) -> Result:
    path = change.path.relative_to(root) if root and root in change.path.parents else change.path
    row = {"path": str(path), "action": "kept" if change.path in theirs else change.action}
    return row | ({"ours": change.ours} if dry_run and change.action in ("update", "move") else {})


def make_changes(changes: Sequence[FileChange | HookMove], top: Path) -> None:
    """All of them, or none."""
    made: list[FileChange | HookMove] = []
    try:
        for change in changes:
            change.make()
            made.append(change)
    except BaseException:  # Ctrl-C too. Each undoing has the space that its change had.
        for change in reversed(made):
            change.undone().make()
        raise
    finally:
        for change in changes[: len(made) + 1]:
            if not change.is_receipt and change.path.parent.name != "hooks":
                prune(change.path.parent, top)


def _advice(targets: list[str], theirs: set[Path]) -> Iterator[str]:
    for path in sorted(theirs):
        yield f"{path} is yours, so it was kept. To get ours, rename it and set up again."
    if command_for_configs() != [COMMAND]:
        yield (
            f"`{COMMAND}` is not on PATH, so these files name this installation by its path. "
            "Before you commit them, put it on PATH and set up again."
        )
    for target in targets:
        if target in CLIENTS and not shutil.which(target):
            yield f"{target} is not installed yet: `{CLIENTS[target].install}`."
        yield _USE[target]
