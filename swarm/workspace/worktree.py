"""A numbered worktree of a run, reused from one attempt to the next."""

import json
import os
import re
import shutil
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from hive.errors import Refusal
from hive.files import replace_text
from hive.git import git, try_git
from hive.locks import locked
from swarm.processes import Exit, run_process
from swarm.workspace import dependencies
from swarm.workspace.site import PORTS_PER_RUN, PORTS_PER_WORKTREE, Site, discard

GATE_WORKTREE = 0
# When one of these changes, the set-up command runs again.
_INSTALL_INPUTS = (
    *("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "go.mod", "Cargo.toml"),
    *("pyproject.toml", "uv.lock", "poetry.lock", "requirements.txt", "Gemfile.lock"),
)
# All at once, twenty large checkouts end together. In turn, the most urgent worker starts at once, and a
# core is left for saving and merging the work of those that have started.
_FULL_CHECKOUTS = threading.Semaphore(max((os.cpu_count() or 1) - 1, 1))
_NOT_SPARSE = "core.sparseCheckout=false"  # or gates would pass on the part that the user has checked out
# How `ls-files -v --stage` lists a file that is marked assume-unchanged or skip-worktree.
_HIDDEN = re.compile(r"\0[a-zS] ([^\t]+)\t([^\0]+)")


class SetupFailed(Refusal):
    pass


class Worktree:
    """Beside the folder is a small file of notes. Each is written when it has become true, so a worktree
    left by a killed runner is either recognised as whole or made again."""

    def __init__(self, site: Site, number: int) -> None:
        self.site = site
        self.number = number
        self.path = site.worktrees / f"{site.run}-{number}"
        self._git_dir = site.common_dir / "worktrees" / self.path.name
        self._notes_file = site.worktrees / f"{number}.json"
        whole = self._notes_file.exists() and self.path.is_dir() and self._git_dir.is_dir()
        self.notes: dict[str, Any] = json.loads(self._notes_file.read_text()) if whole else {}

    @classmethod
    def all_of(cls, site: Site) -> list["Worktree"]:
        names = (
            path.name
            for folder in (site.worktrees, site.common_dir / "worktrees")
            for path in folder.glob(f"{site.run}-*")
        )
        numbers = {name.removeprefix(f"{site.run}-") for name in names}
        return [cls(site, int(number)) for number in sorted(filter(str.isdecimal, numbers))]

    @property
    def is_whole(self) -> bool:
        return bool(self.notes)

    @property
    def cell(self) -> str | None:
        """The subtask whose work is in it."""
        return self.notes.get("cell")

    @property
    def base(self) -> str:
        """The commit on which that work started."""
        return str(self.notes["base"])

    def git(self, *args: str, stdin: str = "") -> str:
        return git(self.path, *self._git_options(), *args, stdin=stdin, env=self.site.identity)

    def try_git(self, *args: str, stdin: str = "") -> CompletedProcess[str]:
        return try_git(self.path, *self._git_options(), *args, stdin=stdin, env=self.site.identity)

    def _git_options(self) -> list[str]:
        # The git folder is named because a worker may have removed or replaced the `.git` file.
        settings = (
            f"core.excludesFile={self.site.excludes}",
            f"core.hooksPath={os.devnull}",
            "core.fsmonitor=",
            "core.ignoreStat=false",
            _NOT_SPARSE,
        )
        return [f"--git-dir={self._git_dir}", *(word for setting in settings for word in ("-c", setting))]

    def reset(self, commit: str, log: Path, stop: threading.Event) -> None:
        """Make it a clean checkout of the commit. Ignored files stay, so builds remain incremental."""
        check_out = ("checkout", "-qf", "--no-recurse-submodules", "--detach", commit)
        if fresh := not self._is_reusable():
            self._add(commit)
            # Nothing merges until the gates have their worktree, so that does not queue.
            with nullcontext() if self.number == GATE_WORKTREE else _FULL_CHECKOUTS:
                self.git(*check_out)
        else:
            is_as_saved = self.notes.get("as_saved")
            self.note(cell=None, as_saved=False)
            self.take_back()
            if not (is_as_saved and self._switch(commit)):
                self.git(*check_out)
            self.git("clean", "-qffd")
        dependencies.check_out_submodules(self.site.checkout, self.path)
        copied = dependencies.copy_ignored(self.site.checkout, self.path, self.site.copied)
        if fresh:
            node, python = dependencies.project_folders(self.path)
            if not self.site.setup:
                dependencies.lend_packages(self.site.checkout, self.path, node)
            self.note(python=dependencies.python_roots(self.site.checkout, self.path, python))
        self.note(copied=copied, index=self.index_stamp())
        if self.site.setup:
            self._set_up(self.site.setup, commit, log, stop)

    def _switch(self, commit: str) -> bool:
        """Write only the files that differ. A checkout would look at them all, as `save` has just done."""
        if (
            not self._detached_at()
            or self.try_git("read-tree", "-m", "-u", "--no-recurse-submodules", commit).returncode
        ):
            return False
        replace_text(self._git_dir / "HEAD", f"{commit}\n")
        return True

    def begin(self, cell: str, base: str, tree: str | None) -> None:
        """Start a subtask's work, with the files of `tree` if some was done already."""
        if tree:
            self.git("read-tree", "-u", "--reset", "--no-recurse-submodules", tree)
        self.note(cell=cell, base=base, saved=None)

    def release(self) -> None:
        """Its work is saved elsewhere."""
        if self.cell:
            self.note(cell=None)

    def take_back(self) -> None:
        """Undo what would keep git from seeing its files. Every process that worked here has ended."""
        for name in ("index.lock", "HEAD.lock"):
            (self._git_dir / name).unlink(missing_ok=True)
        if self.index_stamp() == self.notes.get("index"):
            return
        hidden = _HIDDEN.findall("\0" + self.git("ls-files", "-z", "-v", "--stage"))
        if self._is_sparse:  # a file that is left out was not deleted
            hidden = [(entry, path) for entry, path in hidden if os.path.lexists(self.path / path)]
        # Entered afresh, a file loses its recorded size and time as well as its flag, so git reads it again.
        if entries := "".join(f"{entry}\t{path}\0" for entry, path in hidden):
            self.git("update-index", "-z", "--index-info", stdin=entries)

    def index_stamp(self) -> str:
        """Noted when no file is hidden. While it stays the same, none is."""
        try:
            with (self._git_dir / "index").open("rb") as index:
                stat = os.fstat(index.fileno())
                index.seek(max(stat.st_size - 20, 0))  # git's checksum, or zeros under index.skipHash
                return f"{stat.st_ino} {stat.st_mtime_ns} {index.read().hex()}"
        except FileNotFoundError:
            return ""

    def head(self) -> str:
        """Its commit, or "" on a branch that has none."""
        return self._detached_at() or self.try_git("rev-parse", "-q", "--verify", "HEAD").stdout.strip()

    def _detached_at(self) -> str:
        said = os.fsdecode((self._git_dir / "HEAD").read_bytes()).strip()
        return said if said.isalnum() else ""

    def remove(self) -> None:
        self.notes = {}
        self._notes_file.unlink(missing_ok=True)
        # Not `git worktree prune`, which would also forget the user's worktrees on an unmounted disk.
        with self._registry_lock():
            shutil.rmtree(self._git_dir, ignore_errors=True)
        if self.path.exists():
            discard(self.path)

    def environment(self) -> dict[str, str]:
        ports = self.site.first_port + self.number * PORTS_PER_WORKTREE % PORTS_PER_RUN
        variables = {
            **self.site.identity,
            "SWARM_RUN": self.site.run,
            "SWARM_WORKSPACE": str(self.path),
            "SWARM_CHECKOUT": str(self.site.checkout),
            "SWARM_PORT_BASE": str(ports),
            # Python trusts cached bytecode if size and second match, as they can for two quick checkouts.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if roots := self.notes.get("python"):
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, os.environ.get("PYTHONPATH")]))
        if venv := dependencies.find_venv(self.path):
            variables |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        return variables

    def run(
        self, argv: list[str], log: Path, seconds: float, stop: threading.Event, env: Mapping[str, str] = {}
    ) -> Exit:
        variables = {**self.environment(), **env}
        return run_process(
            argv, cwd=self.path, env=variables, owner=self.owner, log=log, seconds=seconds, stop=stop
        )

    def shell(
        self, command: str, log: Path, seconds: float, stop: threading.Event, env: Mapping[str, str] = {}
    ) -> Exit:
        with log.open("a", errors="replace") as file:
            file.write(f"$ {command}\n")
        return self.run(["sh", "-c", command], log, seconds, stop, env)

    @property
    def owner(self) -> str:
        return f"{self.site.run}/{self.number}"

    def _add(self, commit: str) -> None:
        self.remove()
        # Git reads every registered worktree when it adds one, and fails on one that is half written.
        with self._registry_lock():
            add = ("worktree", "add", "-q", "--detach", "--no-checkout")
            git(self.site.root, "-c", _NOT_SPARSE, *add, str(self.path), commit)

    def _registry_lock(self) -> AbstractContextManager[None]:
        return locked(self.site.common_dir / "hive" / "worktrees.lock")

    def _set_up(self, command: str, commit: str, log: Path, stop: threading.Event) -> None:
        inputs = self.git("ls-tree", commit, "--", *_INSTALL_INPUTS)
        if self.notes.get("installed") == inputs:
            return
        self.note(installed=None)
        ended = self.shell(command, log, self.site.gate_seconds, stop)
        if ended.code:
            said = f"The worktree set-up command `{command}` failed: {ended.tail.strip()[-1500:]}"
            raise SetupFailed("invalid", f"{said}\nFix `worktree.setup` in swarm.toml.")
        self.note(installed=inputs)

    @property
    def _is_sparse(self) -> bool:
        return (self._git_dir / "info" / "sparse-checkout").exists()

    def _is_reusable(self) -> bool:
        unfinished = any(
            (self._git_dir / name).exists() for name in ("rebase-merge", "rebase-apply", "sequencer")
        )
        return self.is_whole and (self.path / ".git").is_file() and not (unfinished or self._is_sparse)

    def note(self, **notes: Any) -> None:
        self.notes |= notes
        replace_text(self._notes_file, json.dumps(self.notes))
