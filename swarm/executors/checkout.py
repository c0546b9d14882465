"""Judging what is in the person's checkout, outside any runner. Its files and its index are left alone."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from hive.git import git
from hive.repo import Repo
from hive.secrets import ProjectSecrets, Secrets, is_env_file
from hive.store import Store
from swarm.config import load_config
from swarm.workspace.context import RunContext, open_context, require_usable_git
from swarm.workspace.git_settings import excludes_of
from swarm.workspace.leaks import FILE_MASK
from swarm.workspace.linked_worktrees import move_into_workspaces
from swarm.workspace.local_files import find_local_files
from swarm.workspace.objects import CHUNK_BYTES
from swarm.workspace.saving import put_away


class Checkout(NamedTuple):
    tree: str
    withheld: dict[str, str]  # path -> where the secret in that file is from


@contextmanager
def open_checkout_context(store: Store) -> Iterator[RunContext]:
    """This checkout's place to run gates, for one caller at a time."""
    repo = store.repo
    require_usable_git(repo)
    name = f"hosted-{hashlib.sha256(os.fsencode(repo.root)).hexdigest()[:8]}"
    with FileLock(repo.state_dir / f"{name}.lock"), open_context(repo, name, load_config(repo)) as context:
        move_into_workspaces(context)
        try:
            yield context
        finally:
            put_away(context, set())


def read_checkout(repo: Repo) -> Checkout:
    """What `git add -A` would commit, except that git is given no file that holds a secret.

    Such a file reads as a line that changes whenever the file does, so an edit to it can still be seen.
    """
    index = Path(git(repo.root, "rev-parse", "--path-format=absolute", "--git-path", "index"))
    with tempfile.TemporaryDirectory() as folder:
        copy, excludes = Path(folder, "index"), Path(folder, "excludes")
        excludes.write_bytes(excludes_of(repo.root, repo.common_dir))
        if index.exists():  # its timestamps save reading every file
            shutil.copy2(index, copy)
        on_copy = partial(
            git, repo.root, "-c", f"core.excludesFile={excludes}", env={"GIT_INDEX_FILE": str(copy)}
        )
        status = on_copy("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules")
        edited = [entry[3:] for entry in status.split("\0")[:-1]]
        # An env file that git does not ignore is among the edited files, and its values are secrets too.
        local_files = find_local_files(repo.root, load_config(repo).worktree.copied)
        secrets = ProjectSecrets(repo, [*local_files, *filter(is_env_file, edited)]).current()
        withheld = {path: source for path in edited for source in _sources(repo.root / path, secrets)}

        pathspecs = [".", *(f":(exclude,literal){path}" for path in withheld)]
        on_copy("add", "-A", "--pathspec-from-file=-", "--pathspec-file-nul", stdin="\0".join(pathspecs))
        for path in withheld:
            stand_in = f"{FILE_MASK} {(repo.root / path).stat().st_ctime_ns}\n"
            blob = on_copy("hash-object", "-w", "--stdin", stdin=stand_in)
            on_copy("update-index", "--add", "--replace", "--cacheinfo", "100644", blob, path)
        return Checkout(on_copy("write-tree"), withheld)


def _sources(path: Path, secrets: Secrets) -> Iterator[str]:
    if secrets and os.path.isfile(path) and not path.is_symlink() and os.access(path, os.R_OK):
        with path.open("rb") as file:
            for piece in secrets.whole_pieces(iter(partial(file.read, CHUNK_BYTES), b"")):
                yield from map(secrets.values.__getitem__, secrets.found_in(piece))
