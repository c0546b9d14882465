"""Reading the project's git history."""

from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal
from hive.git import git
from swarm.workspace.commits import readable, resolve

TRUNKS = ("origin/HEAD", "main", "master")


class Commit(NamedTuple):
    id: str  # abbreviated
    author: str
    subject: str
    body: str


def require_head(root: Path) -> str:
    if (head := resolve(root, "HEAD")) is None:
        raise Refusal("not_ready", "There is no commit yet. Make one, then try again.")
    return head


def has_uncommitted_edits(root: Path) -> bool:
    """To files that git tracks."""
    return bool(git(root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"))


def tree_of(root: Path, commit: str) -> str:
    return git(root, "rev-parse", f"{commit}^{{tree}}")


def commits_in(root: Path, *selection: str, path: str = "") -> list[Commit]:
    """Newest first, without merges. `selection` is passed to `git log`."""
    options = ("-z", "--no-merges", "--no-show-signature", "--format=%h%n%an%n%s%n%b")
    entries = readable(git(root, "log", *options, *selection, "--", *filter(None, [path]))).split("\0")
    return [Commit(*map(str.strip, entry.split("\n", 3))) for entry in entries if entry]
