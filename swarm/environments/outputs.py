"""What an install left in the work tree, besides packages."""

import os
from pathlib import Path

from swarm.environments import files
from swarm.environments.context import Context

# Git runs in the sandbox, because an install script can edit the workspace's git config.
_STATUS = 'git status --porcelain -z --no-renames --ignored=matching -unormal --ignore-submodules=all >"$0"'


def status(context: Context) -> dict[str, str]:
    """Each path that is not as committed, with git's two letters for it."""
    listing = context.outside / "status"
    files.make_room(listing)
    context.run(["sh", "-c", _STATUS, str(listing)])
    entries = os.fsdecode(files.read(listing)).split("\0")[:-1]
    return {entry[3:].rstrip("/"): entry[:2] for entry in entries}


def collect(context: Context, before: dict[str, str], places: list[Path]) -> list[Path]:
    """Undo what git would commit, and return the new ignored files. `before` is brought up to date."""
    made, edited = [], []
    for name, state in status(context).items():
        path = context.tree / name
        if name in before or any(path.is_relative_to(p) or p.is_relative_to(path) for p in places):
            continue
        if state == "??":
            files.remove(path)
        elif state != "!!":
            edited.append(name)
        elif path.name != "__pycache__":
            made.append(path)
            before[name] = state
    restore(context, edited)
    return made


def restore(context: Context, names: list[str]) -> None:
    if names:
        context.run(["git", "--literal-pathspecs", "restore", "-SW", "--source=HEAD", "--", *names])
