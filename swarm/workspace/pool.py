"""The folders that workspaces live in. They outlast runs, so that installed packages are used again.

A project's pool has numbered folders, and a link in `leases/` for each one that a run is using. A lease
outlives a killed runner, so a run that is resumed finds its work.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path

from hive.locks import shared_lock, try_lock
from hive.repo import Repo
from swarm.workspace.places import caches_lock, pools_folder
from swarm.workspace.trash import detach, discard

UNSAVED = "private/holds-work"  # while this file exists, the folder may hold the only copy of some work
IDLE = "private/idle.json"  # exists from when a run gives back a folder with packages until one takes it


class Pool:
    def __init__(self, folder: Path, name: str = "") -> None:
        self.folder = folder
        # A workspace's files, within its folder. Tools such as npm and Compose take a project's name from
        # its folder's, and the parent has room for links to the project's siblings.
        self.tree = Path("tree", name)
        self.templates = folder / "templates"
        self._leases = folder / "leases"
        self._may_have_grown = False

    @classmethod
    def of(cls, repo: Repo) -> "Pool":
        git_dir = repo.common_dir
        name = git_dir.parent.name if git_dir.name.startswith(".") else git_dir.name.removesuffix(".git")
        return cls(pools_folder() / hashlib.sha256(os.fsencode(git_dir)).hexdigest()[:10], name or "work")

    @contextmanager
    def in_use(self, max_bytes: int) -> Iterator[None]:
        """Keep `trim` from taking leased folders, the caches, or templates being copied. Trim afterwards."""
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it will hold copies of .env
        for folder in (self._leases, self.templates):
            folder.mkdir(parents=True, exist_ok=True)
        with shared_lock(caches_lock()), shared_lock(self.folder / "in-use.lock"):
            yield
        if self._may_have_grown:  # reading many packages takes seconds, which nobody should wait for
            trimming = [sys.executable, "-P", "-m", "swarm.workspace.trimming"]
            detach(["nice", *trimming, str(self.folder), str(max_bytes)], 0)

    def leased(self, run: str) -> dict[int, Path]:
        """A run's folders, by the run's own number for each."""
        links = self._leases.glob(f"{run}.*")
        return {int(link.suffix[1:]): self.folder / link.readlink().name for link in links}

    def tree_of(self, run: str, number: int) -> Path | None:
        """Where a person finds the files of a run's workspace."""
        folder = self.leased(run).get(number)
        return folder / self.tree if folder else None

    def lease(self, run: str, number: int) -> Path:
        link = self._leases / f"{run}.{number}"
        self._may_have_grown = True
        if not link.is_symlink():
            with self._lock():
                taken = self._taken()
                existing = sorted(int(path.name) for path in self._folders())
                # The same folder for the same job keeps the gates' packages apart from workers' installs.
                choices = [number, *existing] if number in existing else [*existing, number]
                free = next(n for each in (choices, count()) for n in each if str(n) not in taken)
                (self.folder / str(free)).mkdir(exist_ok=True)
                link.symlink_to(f"../{free}")
        return self.folder / link.readlink().name

    def release(self, run: str, number: int) -> None:
        link = self._leases / f"{run}.{number}"
        (link / UNSAVED).unlink(missing_ok=True)
        link.unlink(missing_ok=True)

    def seal(self) -> None:
        """Check the packages of the workspaces that runs have given back."""
        for idle in self.folder.glob(f"[0-9]*/{IDLE}"):
            from swarm.environments.seals import seal

            seal(idle)

    def spare(self) -> list[Path]:
        """What can be deleted with no loss, if no run is using the pool."""
        idle = [path for path in self._folders() if not (path / UNSAVED).exists()]
        return [*idle, *self.templates.glob("*")]

    def evict(self, paths: list[Path]) -> bool:
        """Delete spare folders and templates. While a run is using the pool, only folders with no lease."""
        if not paths:
            return True
        with try_lock(self.folder / "in-use.lock") as is_idle, self._lock():
            taken = self._taken()
            spare = set(self.spare())
            if not is_idle:
                spare = {path for path in spare if path.parent == self.folder and path.name not in taken}
            for path in spare.intersection(paths):
                if path.parent == self.folder and path.name in taken:
                    taken[path.name].unlink()
                discard(path)
            return spare.issuperset(paths)

    def _folders(self) -> list[Path]:
        return [path for path in self.folder.glob("*") if path.name.isdecimal()]

    def _taken(self) -> dict[str, Path]:
        taken = {}
        for link in self._leases.glob("*"):
            with suppress(FileNotFoundError):  # it was released just now
                taken[link.readlink().name] = link
        return taken

    def _lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        return FileLock(self.folder / "leases.lock").acquire(poll_interval=0.002)
