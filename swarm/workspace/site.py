"""What an attempt or a gate needs to know about the machine and repository that it runs in."""

import os
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from hive.errors import Refusal
from hive.git import git, try_git
from hive.locks import try_lock
from hive.repo import Repo

if TYPE_CHECKING:
    from swarm.config import Config

OLDEST_GIT = (2, 38)  # merge-tree --write-tree
FIRST_PORT = 20_000
PORTS_PER_WORKTREE = 10
PORTS_PER_RUN = 1_000
_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
# Running the tests leaves these behind, and a young project does not ignore them yet.
_LITTER = ("__pycache__/", "node_modules/", ".venv/", ".DS_Store", "*.egg-info/", "/.opencode/.gitignore")


@dataclass(frozen=True)
class Site:
    run: str
    root: Path  # the user's checkout
    common_dir: Path
    setup: str | None
    copied: tuple[str, ...]
    gate_seconds: float
    first_port: int
    hooks: Path | None  # the user's commit hooks, if there are any
    sign: bool
    identity: dict[str, str]  # a stand-in author, if git has none
    worktrees: Path  # the folder that holds them
    lender: Path | None = None  # on a cluster's host, where `root` is a cache with no files

    @property
    def checkout(self) -> Path:
        """Where ignored files, packages and submodules are borrowed from."""
        return self.lender or self.root

    @property
    def logs(self) -> Path:
        return log_folder(Repo(self.root, self.common_dir), self.run)

    @property
    def excludes(self) -> Path:
        return self.worktrees / "excludes"


def user_state() -> Path:
    from platformdirs import user_state_path

    return user_state_path("hiveswarm")


def worktree_folder(run: str) -> Path:
    return (user_state() / "worktrees" / run).resolve()


def discard(worktree: Path) -> None:
    """Free its path now. Deleting a large checkout takes seconds, so that may end after we do."""
    trash = worktree.parent.with_name(f"trash-{os.urandom(6).hex()}")
    worktree.chmod(0o700)
    worktree.rename(trash)
    quiet = subprocess.DEVNULL
    remover = subprocess.Popen(
        ["rm", "-rf", trash], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )
    waiter = threading.Thread(target=remover.wait, daemon=True)
    waiter.start()
    waiter.join(0.05)


def log_folder(repo: Repo, run: str) -> Path:
    return repo.state_dir / "runs" / run


def turn_log(logs: Path, turn: int) -> Path:
    return logs / f"turn-{turn}.log"


def require_usable_git(repo: Repo) -> None:
    version = git(repo.root, "version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise Refusal("unavailable", f"Runs need git 2.38 or newer, and this is {version}. Upgrade git.")
    if repo.root == repo.common_dir:
        raise Refusal("invalid", f"{repo.root} has no work tree. Start the run from a checkout.")


def stand_in_identity(repo: Repo) -> dict[str, str]:
    if try_git(repo.root, "var", "GIT_COMMITTER_IDENT").returncode == 0:
        return {}
    known = {"NAME": repo.setting("user.name") or "Hiveswarm", "EMAIL": "hiveswarm@localhost"}
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in known.items()}


def commit_hooks(root: Path) -> Path | None:
    hooks = Path(git(root, "rev-parse", "--path-format=absolute", "--git-path", "hooks"))
    return hooks if any(os.access(hooks / name, os.X_OK) for name in _HOOKS) else None


@contextmanager
def open_site(repo: Repo, run: str, config: "Config", folder: Path | None = None) -> Iterator[Site]:
    """Gather the facts, and hold a block of ports that no other run on this machine has."""
    with _port_block() as first_port:
        site = Site(
            run=run,
            root=repo.root,
            common_dir=repo.common_dir,
            setup=config.worktree.setup,
            copied=tuple(config.worktree.copied),
            gate_seconds=config.gate_timeout,
            first_port=first_port,
            hooks=commit_hooks(repo.root),
            sign=try_git(repo.root, "config", "--type=bool", "commit.gpgSign").stdout.strip() == "true",
            identity=stand_in_identity(repo),
            worktrees=folder or worktree_folder(run),
        )
        site.worktrees.mkdir(mode=0o700, parents=True, exist_ok=True)  # it will hold copies of .env
        site.logs.mkdir(parents=True, exist_ok=True)
        site.excludes.write_bytes(excludes_of(repo.root))
        yield site


def excludes_of(root: Path) -> bytes:
    """What is never committed, besides what the project ignores: the user's own rules, and litter."""
    named = try_git(root, "config", "--type=path", "core.excludesFile").stdout.strip()
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"
    path = root / named if named else default
    return b"\n".join([path.read_bytes() if path.is_file() else b"", *map(os.fsencode, _LITTER), b""])


@contextmanager
def _port_block() -> Iterator[int]:
    for block in count():
        with try_lock(user_state() / "ports" / f"{block}.lock") as held:
            if held:
                yield FIRST_PORT + block % 40 * PORTS_PER_RUN
                return
