"""Keeping an edit or a commit out of files that someone else holds."""

import os

from hive.git import Folder, git
from hive.store import Store
from mail.hooks.conversations import names_in_shell
from mail.reservations import holds
from mail.reservations.holds import MAX_NAMED


def objection_to_edit(store: Store, mine: list[str], files: list[str]) -> str:
    """Why these absolute paths must not be written, or ""."""
    worktrees = holds.paths_of(store).worktrees
    held = _held(store, mine, [path for file in files for path in worktrees.locate(file)])
    return held and (
        f"Hiveswarm blocked this edit. {held} Leave it as it is, by the shell too. Work on something else, "
        "write to the holder (swarmmail_send), or queue for it (swarmmail_reserve with wait_seconds). "
        "If your prompt gave you the holder's name, first say so with swarmmail_init."
    )


def staged_files(top: Folder) -> list[str]:
    # `git commit -a` stages into an index of its own.
    index = {name: os.path.abspath(os.environ[name]) for name in ("GIT_INDEX_FILE",) if name in os.environ}
    return git(top, "diff", "--cached", "--name-only", "--no-renames", "-z", env=index).split("\0")[:-1]


def objection_to_commit(store: Store) -> str:
    return objection_to_staged(store, names_in_shell(store), staged_files(store.repo.root))


def objection_to_staged(store: Store, mine: list[str], files: list[str]) -> str:
    """Why these paths, as git prints them, must not be committed, or ""."""
    held = _held(store, mine, files)
    return held and (
        f"Hiveswarm blocked this commit. {held} Leave those files out or ask the holder. If the holds are "
        "yours, commit with SWARM_AGENT set to that name. A person can run `swarm mail force-release PATH`."
    )


def _held(store: Store, mine: list[str], files: list[str]) -> str:
    paths, own = holds.paths_of(store), {name.lower() for name in mine}
    found = [
        f"{file} is reserved: {hold.describe()}."
        for file in files
        for hold in holds.near(store, file + "/")
        if hold.exclusive and hold.agent.lower() not in own and paths.covers(hold.pattern, file)
    ]
    more = [f"So are {len(found) - MAX_NAMED:,} more."] if len(found) > MAX_NAMED else []
    return " ".join(found[:MAX_NAMED] + more)
