"""What an attempt or a gate needs to know about the machine and repository that it runs in."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from hive.errors import Refusal
from hive.git import git, try_git
from hive.private import private_folder
from hive.repo import Repo
from hive.secrets import ProjectSecrets, Secrets, remember_env_files
from swarm.sandbox import Sandbox, open_sandbox
from swarm.state_folder import user_state
from swarm.workspace.commits import empty_commit, identity_of, resolve
from swarm.workspace.git_settings import GitSettings, read_settings
from swarm.workspace.local_files import find_local_files
from swarm.workspace.places import log_folder
from swarm.workspace.pool import Pool

if TYPE_CHECKING:
    from swarm.config import Config

OLDEST_GIT = (2, 38)  # merge-tree --write-tree
FIRST_PORT = 20_000
PORTS_PER_WORKSPACE = 10
PORTS_PER_RUN = 1_000


@dataclass(frozen=True)
class RunContext:
    run: str
    root: Path  # the repository that holds the run's commits: the user's, or a cluster host's cache
    common_dir: Path
    checkout: Path  # where local files, packages and submodules are copied from
    git: GitSettings
    identity: dict[str, str]  # a stand-in author, if git has none
    local_files: list[str]
    project_secrets: ProjectSecrets
    sandbox: Sandbox
    pool: Pool
    setup: str | None
    gate_seconds: float
    first_port: int

    @property
    def secrets(self) -> Secrets:
        """As they are now, since a person may add a missing key while the run goes on."""
        return self.project_secrets.current()

    @property
    def logs(self) -> Path:
        return log_folder(Repo(self.root, self.common_dir), self.run)

    @property
    def branch(self) -> str:
        """The ref that a workspace is on."""
        return f"refs/heads/swarm/{self.run}"


def require_usable_git(repo: Repo) -> None:
    version = git(repo.root, "version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise Refusal("unavailable", f"Runs need git 2.38 or newer, and this is {version}. Upgrade git.")
    if repo.root == repo.common_dir:
        raise Refusal("invalid", f"{repo.root} has no work tree. Start the run from a checkout.")


def stand_in_identity(repo: Repo) -> dict[str, str]:
    if try_git(repo.root, "var", "GIT_COMMITTER_IDENT").returncode == 0:
        return {}
    return identity_of(repo.setting("user.name") or "")


def head_or_empty(repo: Repo) -> str:
    """HEAD, or an empty commit to start from if the repository has none."""
    return resolve(repo.root, "HEAD") or empty_commit(repo.root, stand_in_identity(repo))


@contextmanager
def open_context(
    repo: Repo, run: str, config: "Config", checkout: Path | None = None
) -> Iterator[RunContext]:
    """Gather the facts, and hold a block of ports that no other run on this machine has.

    On a cluster's host, `repo` is a cache with no files, and `checkout` is the host's own, if any.
    """
    checkout = checkout or repo.root
    source = Repo.find(checkout) if checkout != repo.root and checkout.exists() else repo
    local_files = find_local_files(checkout, config.worktree.copied)
    pool = Pool.of(repo)
    with _port_block() as first_port, pool.in_use(int(config.worktree.max_gb * 10**9)):
        context = RunContext(
            run=run,
            root=repo.root,
            common_dir=repo.common_dir,
            checkout=checkout,
            git=read_settings(source.root, repo.common_dir),
            identity=stand_in_identity(repo),
            local_files=local_files,
            project_secrets=ProjectSecrets(source, local_files),
            sandbox=open_sandbox(config.sandbox, source.root, source.common_dir, user_state()),
            pool=pool,
            setup=config.worktree.setup,
            gate_seconds=config.gate_timeout,
            first_port=first_port,
        )
        private_folder(context.logs.parent)
        private_folder(context.logs)
        remember_env_files(repo, local_files)
        yield context


@contextmanager
def _port_block() -> Iterator[int]:
    from filelock import FileLock, Timeout

    for block in count():
        try:
            held = FileLock(user_state() / "ports" / f"{block}.lock", thread_local=False).acquire(timeout=0)
        except Timeout:
            continue
        with held:
            yield FIRST_PORT + block % 40 * PORTS_PER_RUN
            return
