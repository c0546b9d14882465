"""The temporary folders that commands may write, and the person's folders that they never may."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hive.git import try_git
from swarm import system

_PROTECTED_VARIABLES = (
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "GIT_CONFIG_GLOBAL",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
)


def make_folder(path: Path) -> Path:
    """Create it if nothing is there, since only what exists can be made writable."""
    with suppress(OSError):  # It is a file, or the person could not write there either.
        path.mkdir(parents=True, exist_ok=True)
    return path


def lies_in(path: Path, repository: Iterable[Path]) -> bool:
    """A repository of the whole home folder does not count, since every cache lies in it."""
    real = Path(os.path.realpath(path))
    home = Path(os.path.realpath(Path.home()))
    return any(real.is_relative_to(folder) and not home.is_relative_to(folder) for folder in repository)


def temporary_folders() -> list[Path]:
    folders = ["/tmp", "/var/tmp", "/dev", tempfile.gettempdir(), *system.own_temporary_folders()]
    return [Path(folder) for folder in folders]


def personal_folders() -> list[Path]:
    """The person's settings and active environment, and our own installation, which uvx keeps in a cache."""
    named = [Path(value) for name in _PROTECTED_VARIABLES if os.path.isabs(value := os.environ.get(name, ""))]
    return [Path.home(), *named, Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2]]


def repository_folders(checkout: Path, common_dir: Path) -> Iterator[Path]:
    """The checkout, the git folder, the other worktrees, and the remotes that are on this machine."""
    yield from (checkout, common_dir)
    for line in try_git(common_dir, "--git-dir=.", "worktree", "list", "--porcelain", "-z").stdout.split(
        "\0"
    ):
        if line.startswith("worktree "):
            yield Path(line.removeprefix("worktree "))
    for line in try_git(common_dir, "--git-dir=.", "remote", "--verbose").stdout.splitlines():
        url = line.partition("\t")[2].rpartition(" (")[0]
        path = checkout / os.path.expanduser(unquote(urlsplit(url).path) if url.startswith("file:") else url)
        for remote in filter(os.path.exists, (path, Path(f"{path}.git"))):  # git tries both
            yield remote.parent if remote.name == ".git" else remote
