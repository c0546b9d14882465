"""A repository and an environment in which one worker, or the gates, work at a time."""

import json
import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from hive.errors import Refusal
from hive.files import replace_text
from hive.git import git, try_git
from hive.locks import locked
from hive.private import open_private
from swarm.environments import Environment
from swarm.environments.files import remove
from swarm.environments.seals import break_seal
from swarm.processes import Exit, OnLine, run_process
from swarm.workspace.context import PORTS_PER_RUN, PORTS_PER_WORKSPACE, RunContext
from swarm.workspace.letter_case import Spellings
from swarm.workspace.local_files import copy_local_files
from swarm.workspace.pool import IDLE, UNSAVED
from swarm.workspace.repository import PrivateRepository
from swarm.workspace.submodules import check_out_submodules
from swarm.workspace.trash import discard
from swarm.workspace.turns import Turns

GATE_WORKSPACE = 0
LOCK_FILE_WORKSPACE = 10_000  # the highest number
_CORES = os.cpu_count() or 1
# All at once, twenty large checkouts end together. In turn, a core is left for saving and merging the work of
# those that have started. The most urgent subtasks were given the lowest numbers, so those go first.
_FULL_CHECKOUTS = Turns(max(_CORES - 1, 1), seconds=30)
# When many workers end together, the critical path would otherwise get only its share of the processor.
_SCANS = Turns(_CORES, seconds=2)


def gate_workspace(slot: int) -> int:
    """Workers count up from 1. Further gates count down from far above, and so get the last of the ports."""
    return LOCK_FILE_WORKSPACE - slot if slot else GATE_WORKSPACE


class Workspace:
    """A run knows it by a number, and holds its folder until `give_back`.

    While it holds a subtask's work, a private file of notes says whose. That is written once it has become
    true, so a killed runner leaves either work that can be saved or a folder that the next reset mends.
    """

    def __init__(self, context: RunContext, number: int, rank: int = 0) -> None:
        self.context = context
        self.number = number
        self.rank = rank  # of its task: the lower, the more urgent
        self.owner = f"{context.run}/{number}"  # marks its processes
        self.folder = context.pool.lease(context.run, number)
        self.path = self.folder / context.pool.tree
        self.scratch = self.folder / "tmp"
        self._outside = self.folder / "env"
        self._private = self.folder / "private"
        for folder in (self.path, self.scratch, self._outside, self._private / "git"):
            folder.mkdir(parents=True, exist_ok=True)
        self.sandbox = context.sandbox.allowing(self.path, self.scratch, self._outside)
        self.repository = PrivateRepository(
            context, self._private / "git", self.path, self.sandbox, self.owner
        )
        self.holds_secrets = self._private / "holds-secrets"  # exists once a worker has copied one
        self._notes_file = self.folder / UNSAVED
        self.notes = self._read_notes()
        self.is_new = False  # whether its last checkout wrote every file

    @classmethod
    def all_of(cls, context: RunContext) -> list["Workspace"]:
        return [cls(context, number) for number in sorted(context.pool.leased(context.run))]

    @property
    def cell(self) -> str | None:
        """The subtask whose work is in it."""
        return self.notes.get("cell")

    @property
    def base(self) -> str:
        """The commit on which that work started."""
        return str(self.notes["base"])

    @property
    def was_deleted(self) -> bool:
        """In a sandbox, a worker that removes its folder can only empty it."""
        return not (self.path.is_dir() and any(self.path.iterdir()))

    @property
    def ports(self) -> range:
        first = self.context.first_port + self.number * PORTS_PER_WORKSPACE % PORTS_PER_RUN
        return range(first, first + PORTS_PER_WORKSPACE)

    @cached_property
    def packages(self) -> Environment:
        context = self.context
        return Environment(
            tree=self.path,
            checkout=context.checkout,
            repository=context.root,
            outside=self._outside,
            notes=self._private,
            templates=context.pool.templates,
            setup=context.setup,
        )

    def reset(self, commit: str, log: Path, stop: threading.Event) -> list[str]:
        """Make it a clean checkout of the commit, with that commit's packages. Returns notes for a person."""

        def run(argv: list[str], cwd: Path, variables: Mapping[str, str]) -> Exit:
            return self._run(
                argv, cwd, self._own_variables() | dict(variables), log, self.context.gate_seconds, stop
            )

        sealed = break_seal(self.folder / IDLE)
        self.check_out(commit)
        return self.packages.prepare(commit, run, () if self.is_new else sealed)

    def check_out(self, commit: str) -> None:
        """Leave nothing of earlier work but installed packages, so that no old build can pass for new."""
        self.release()
        break_seal(self.folder / IDLE)
        os.utime(self.folder)  # the cap on disk removes the least recently used
        try:
            self._check_out(commit)
        except (Refusal, OSError):  # a worker left what git cannot replace, such as a read-only folder
            self._wipe()
            self._check_out(commit)
        check_out_submodules(self.repository, self.context.checkout)
        untracked = [name for name in self.context.local_files if not os.path.lexists(self.path / name)]
        copy_local_files(self.context.checkout, self.path, untracked)

    def begin(self, cell: str, base: str, tree: str | None, named: Sequence[str]) -> None:
        """Start a subtask's work, with the files of `tree` if some was done. `named` is its scope."""
        if tree:
            self.show(base, tree)
        self.scratch.touch()  # the file system's clock is coarser than ours, so ask that for the time
        self.note(cell=cell, base=base, named=list(named), began=self.scratch.stat().st_ctime_ns)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep out the other process that may change it during a turn, and take in what that has noted."""
        with locked(self._private / "notes.lock"):
            self.notes = self._read_notes()
            yield

    @contextmanager
    def during_turn(self, attempt: int) -> Iterator[None]:
        """Only within this block may the runner's server move it to a newer base."""
        self.note(turn=attempt)
        try:
            yield
        finally:
            with self.locked():
                self.note(turn=None)

    def replace_files_with(self, folder: Path) -> None:
        """Take another folder's files in place of its own, but neither its `.git` nor its packages."""
        for path in self.path.iterdir():
            if path.name != ".git":
                remove(path)
        borrowed = shutil.ignore_patterns(".git", "node_modules", ".venv", "venv")
        shutil.copytree(folder, self.path, symlinks=True, ignore=borrowed, dirs_exist_ok=True)

    def show(self, base: str, tree: str) -> None:
        """Make the files those of `tree`, as staged edits on `base`."""
        self.repository.on_tree("read-tree", "-u", "--reset", "--no-recurse-submodules", tree)
        self.repository.lay_out_workers(base)

    def scanning(self) -> AbstractContextManager[None]:
        """Wait for a turn to have git look at every file."""
        return _SCANS.take(self.rank)

    def release(self) -> None:
        """Its work is saved elsewhere."""
        self.notes = {}
        self._notes_file.unlink(missing_ok=True)

    def give_back(self) -> None:
        """Leave it to the next run, without the copies of the user's private files."""
        for name in self.context.local_files:
            if (path := self.path / name).parent.resolve() == path.parent:
                with suppress(OSError):  # a worker has put something else there
                    path.unlink()
        if self.holds_secrets.exists():
            self._wipe()
            self.holds_secrets.unlink()
        self.packages.leave(self.folder / IDLE)
        self.context.pool.release(self.context.run, self.number)

    def note(self, **notes: Any) -> None:
        self.notes |= notes
        replace_text(self._notes_file, json.dumps(self.notes))

    def environment(self) -> dict[str, str]:
        return self._own_variables() | self.packages.variables()

    def run(
        self,
        argv: list[str],
        log: Path,
        seconds: float,
        stop: threading.Event,
        env: Mapping[str, str] = {},
        on_line: OnLine | None = None,
    ) -> Exit:
        return self._run(argv, self.path, {**self.environment(), **env}, log, seconds, stop, on_line)

    def shell(
        self,
        command: str,
        log: Path,
        seconds: float,
        stop: threading.Event,
        env: Mapping[str, str] = {},
        on_line: OnLine | None = None,
    ) -> Exit:
        with open_private(log) as file:
            file.write(self.context.secrets.mask(f"$ {command}\n").encode(errors="replace"))
        return self.run(["sh", "-c", command], log, seconds, stop, env, on_line)

    def _run(
        self,
        argv: list[str],
        cwd: Path,
        env: Mapping[str, str],
        log: Path,
        seconds: float,
        stop: threading.Event,
        on_line: OnLine | None = None,
    ) -> Exit:
        is_workers = "SWARM_WORKER" in env  # a subtask's command, or the hooks of its commit
        return run_process(
            argv,
            cwd=cwd,
            env=env,
            owner=self.owner,
            log=log,
            seconds=seconds,
            stop=stop,
            on_line=on_line,
            sandbox=self.sandbox.for_worker() if is_workers else self.sandbox,
            secrets=self.context.secrets,
        )

    def _read_notes(self) -> dict[str, Any]:
        with suppress(FileNotFoundError):
            return dict(json.loads(self._notes_file.read_text()))
        return {}

    def _own_variables(self) -> dict[str, str]:
        # Landlock cannot open /tmp if the checkout is under it. Otherwise the usual one is better, since its
        # short path leaves room for the name of a socket.
        temporary = {"TMPDIR": str(self.scratch)} if self.sandbox.backend == "landlock" else {}
        return {
            **self.context.identity,
            **temporary,
            "SWARM_WORKSPACE": str(self.path),
            "SWARM_RUN": self.context.run,
            "SWARM_CHECKOUT": str(self.context.checkout),
            "SWARM_PORT_BASE": str(self.ports.start),
            # If a worker deletes its `.git`, git must not find a repository of the home folder instead.
            "GIT_CEILING_DIRECTORIES": str(self.path.parent),
        }

    def _check_out(self, commit: str) -> None:
        repository, context = self.repository, self.context
        kept = list(map(_ignore_rule, self.packages.kept()))
        # A `!` rule of the project's outranks these, and is the only way to commit a local file.
        never_committed = "\n".join([*kept, *map(_ignore_rule, context.local_files), ""])
        was_empty = self.is_new = self.was_deleted
        repository.lay_out(commit, context.git.excludes + os.fsencode(never_committed))
        if was_empty and context.git.is_partial:
            _fetch_files(context.root, commit)
        # Nothing merges until the gates have their workspace, so that does not wait for other new ones.
        is_in_line = was_empty and self.number != GATE_WORKSPACE
        with _FULL_CHECKOUTS.take(self.number) if is_in_line else self.scanning():
            # Unlike read-tree, this does not read every folder of the commit a second time.
            repository.on_tree("checkout", "-qf", "--no-recurse-submodules")
            repository.lay_out_workers(commit)
            if not was_empty:
                repository.on_tree("clean", "-qffdx", *(f"--exclude={rule}" for rule in kept))
                if context.git.ignores_case:
                    Spellings(repository).restore()
        for leftover in self.scratch.iterdir():
            remove(leftover)

    def _wipe(self) -> None:
        for folder in (self.path, self.scratch, self.repository.git_dir):
            if os.path.lexists(folder):
                discard(folder)
            folder.mkdir()


def _ignore_rule(path: str) -> str:
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path.rstrip("/")).replace("\n", "?")


def _fetch_files(root: Path, commit: str) -> None:
    """A workspace has no remote to ask for what a partial clone lacks. A diff fetches it all at once."""
    try_git(root, "diff-tree", "-r", "--shortstat", git(root, "mktree"), commit)
