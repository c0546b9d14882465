"""The state branch's refs. Git itself reads and moves them, so every ref storage format works."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from hive.errors import Refusal
from hive.git import git, try_git
from hive.repo import Repo

BRANCH = "hive-state"
LOCAL = f"refs/heads/{BRANCH}"
STALE_LOCK_SECONDS = 2.0  # git holds a ref's lock for milliseconds


class Heads(NamedTuple):
    local: str  # "" if there is no branch yet
    remote: dict[str, str]  # by ref
    checked_out: str  # the worktree that has the local branch checked out, or ""

    @property
    def commits(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.local, *self.remote.values()))))


def tracking(remote: str) -> str:
    # Without a slash, or it could not be told from a remote's branch `feature/hive-state`.
    return f"refs/remotes/{remote.replace('/', '-')}/{BRANCH}"


def heads(repo: Repo) -> Heads:
    form = "--format=%(refname) %(objectname) %(worktreepath)"
    rows = [
        line.split(" ", 2)
        for line in git(repo.common_dir, "for-each-ref", form, LOCAL, tracking("*")).splitlines()
    ]
    local, checked_out = next(((commit, folder) for ref, commit, folder in rows if ref == LOCAL), ("", ""))
    return Heads(local, {ref: commit for ref, commit, _ in rows if not ref.startswith(LOCAL)}, checked_out)


def fingerprint(repo: Repo) -> list[str]:
    """Changes whenever a head may have, and starts no process. The first item is the local branch's."""
    folder = str(repo.common_dir)
    marks = [_read(f"{folder}/{LOCAL}")]
    with suppress(OSError):
        marks += [
            _read(f"{folder}/{tracking(name)}") for name in sorted(os.listdir(f"{folder}/refs/remotes"))
        ]
    for name in ("packed-refs", "reftable/tables.list", "config"):  # the config names the sync remotes
        with suppress(OSError):
            stat = os.stat(f"{folder}/{name}")
            marks.append(f"{stat.st_ino}.{stat.st_mtime_ns}.{stat.st_size}")
    return marks


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(64).strip().decode("latin-1")
    except OSError:
        return ""


def move(repo: Repo, old: str, new: str) -> bool:
    """Move the local branch, unless someone else has moved it from `old`."""
    clear_stale_lock(repo, LOCAL)
    # A reflog would keep redacted text alive, and a hook might call us while we hold the branch lock.
    settings = ["core.logAllRefUpdates=false", f"core.hooksPath={os.devnull}"]
    # On macOS only this method empties the drive's cache, which also holds the objects that we wrote.
    settings += ["core.fsync=reference", "core.fsyncMethod=fsync"]
    options = [word for setting in settings for word in ("-c", setting)]
    done = try_git(repo.common_dir, *options, "update-ref", "--no-deref", LOCAL, new, old)
    if done.returncode and heads(repo).local == old:
        raise Refusal("git", f"Git could not move {BRANCH}: {' '.join(done.stderr.split())}")
    return not done.returncode


def clear_stale_lock(repo: Repo, ref: str) -> None:
    """Wait for a ref's lock to go, and remove one that a killed process left behind."""
    lock = repo.common_dir / f"{ref}.lock"
    deadline = time.monotonic() + STALE_LOCK_SECONDS
    with suppress(FileNotFoundError, NotADirectoryError):
        while time.time() - lock.stat().st_mtime < STALE_LOCK_SECONDS and time.monotonic() < deadline:
            time.sleep(0.02)
        lock.unlink()


def refuse_if_checked_out(repo: Repo) -> None:
    if folder := heads(repo).checked_out:
        raise Refusal(
            "conflict",
            f"{BRANCH} is checked out in {folder}, so it cannot move. Your changes are saved. "
            "Switch that checkout to another branch, and try again.",
        )


def clear_reflogs(repo: Repo) -> None:
    """Of the state branch alone, so that `git gc` can drop its redacted history and nothing of the user's."""
    for ref in (LOCAL, *heads(repo).remote):
        try_git(repo.common_dir, "reflog", "expire", "--expire=now", ref)
