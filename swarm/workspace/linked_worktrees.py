"""Release 0.1.0 worked in linked worktrees. A run that it left stopped may have unsaved work in them."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from hive.git import git, try_git
from swarm.workspace.commits import saved_ref
from swarm.workspace.context import RunContext
from swarm.workspace.trash import discard
from swarm.workspace.workspace import Workspace


def move_into_workspaces(context: RunContext) -> None:
    """Give each one's work to the workspace of the same number, then take it out of the user's repository."""
    for git_dir in context.common_dir.glob(f"worktrees/{context.run}-*"):
        number = git_dir.name.removeprefix(f"{context.run}-")
        if not number.isdecimal():
            continue
        with suppress(FileNotFoundError):  # it was never finished, or has been deleted
            folder = (git_dir / os.fsdecode((git_dir / "gitdir").read_bytes()).strip()).parent
            notes = json.loads((folder.parent / f"{number}.json").read_text())
            if notes.get("cell") and folder.is_dir():
                _move(Workspace(context, int(number)), git_dir, folder, notes["cell"], notes["base"])
            discard(folder)
        shutil.rmtree(git_dir)


def _move(workspace: Workspace, git_dir: Path, folder: Path, cell: str, base: str) -> None:
    head = try_git(folder, f"--git-dir={git_dir}", "rev-parse", "-q", "--verify", "HEAD").stdout.strip()
    if head and head != base:
        git(
            workspace.context.root,
            "update-ref",
            saved_ref(workspace.context.run, cell, f"commits-{head[:10]}"),
            head,
        )
    workspace.check_out(base)
    workspace.replace_files_with(folder)
    workspace.begin(cell, base, None, ())
