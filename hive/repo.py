"""Finding the repository from any sub-folder or worktree."""

import os
from functools import cached_property
from pathlib import Path

from hive.errors import Refusal
from hive.git import Folder, try_git


class Repo:
    def __init__(self, root: Path, common_dir: Path) -> None:
        self.root = root  # the top of the worktree that we were started in
        self.common_dir = common_dir  # git's folder, shared by all worktrees
        self.state_dir = common_dir / "hive"

    @classmethod
    def find(cls, start: Folder = ".") -> "Repo":
        done = try_git(start, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel")
        found = done.stdout.splitlines()
        if found:
            # A bare repository has no top level, but it can hold a hive.
            return cls(Path(found[-1]), Path(found[0]))
        if "not a git repository" in done.stderr:
            where = os.path.abspath(start)
            raise Refusal(
                "not_found", f"{where} is not in a git repository. Go to one, or run `git init` here."
            )
        raise Refusal("git", " ".join(done.stderr.split()))

    def setting(self, name: str) -> str:
        """A git config value, or "" if it is not set."""
        return try_git(self.root, "config", "--get", name).stdout.strip()

    @cached_property
    def ignores_case(self) -> bool:
        """Whether the file system takes names that differ only in letter case for the same."""
        return self.setting("core.ignorecase").lower() in ("true", "yes", "on", "1")

    @cached_property
    def user(self) -> str:
        """The name of the person at this machine."""
        return self.setting("user.name") or os.environ.get("USER") or "user"
