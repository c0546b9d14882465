"""A numbered worktree of a run, reused from one attempt to the next."""

import json
import os
import shutil
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from hive.errors import Refusal
from hive.git import git, try_git
from swarm.processes import Exit, run_process
from swarm.workspace import dependencies
from swarm.workspace.commits import commit_tree
from swarm.workspace.site import PORTS_PER_RUN, PORTS_PER_WORKTREE, Site, discard

# When one of these changes, the set-up command runs again.
_INSTALL_INPUTS = (
    *("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "go.mod", "Cargo.toml"),
    *("pyproject.toml", "uv.lock", "poetry.lock", "requirements.txt", "Gemfile.lock"),
)
# All at once, twenty large checkouts end together. In turn, the most urgent worker starts at once.
_FULL_CHECKOUTS = threading.Semaphore(os.cpu_count() or 1)
_NOT_SPARSE = "core.sparseCheckout=false"  # or gates would pass on the part that the user has checked out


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
        self._notes: dict[str, Any] = json.loads(self._notes_file.read_text()) if whole else {}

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
        return bool(self._notes)

    @property
    def cell(self) -> str | None:
        """The subtask whose work is in it."""
        return self._notes.get("cell")

    @property
    def base(self) -> str:
        """The commit on which that work started."""
        return str(self._notes["base"])

    def git(self, *args: str, stdin: str = "") -> str:
        return git(self.path, *self._git_options(), *args, stdin=stdin, env=self.site.identity)

    def _git_options(self) -> list[str]:
        # The git folder is named because a worker may have removed or replaced the `.git` file.
        settings = (
            f"core.excludesFile={self.site.excludes}",
            f"core.hooksPath={os.devnull}",
            "core.fsmonitor=",
            _NOT_SPARSE,
        )
        return [f"--git-dir={self._git_dir}", *(word for setting in settings for word in ("-c", setting))]

    def reset(self, commit: str, log: Path, stop: threading.Event) -> None:
        """Make it a clean checkout of the commit. Ignored files stay, so builds remain incremental."""
        fresh = not self.is_whole or self._left_mid_operation()
        if fresh:
            self._add(commit)
        else:
            self.release()
            self._unlock()
        with _FULL_CHECKOUTS if fresh else nullcontext():
            self.git("checkout", "-qf", "--no-recurse-submodules", "--detach", commit)
        if not fresh:
            self.git("clean", "-qffd")
        dependencies.check_out_submodules(self.site.checkout, self.path)
        copied = dependencies.copy_ignored(self.site.checkout, self.path, self.site.copied)
        if fresh:
            node, python = dependencies.project_folders(self.path)
            if not self.site.setup:
                dependencies.lend_packages(self.site.checkout, self.path, node)
            self._note(python=dependencies.python_roots(self.site.checkout, self.path, python))
        if copied != self._notes.get("copied", []):
            self._note(copied=copied)
        if self.site.setup:
            self._set_up(self.site.setup, commit, log, stop)

    def begin(self, cell: str, base: str, tree: str | None) -> None:
        """Start a subtask's work, with the files of `tree` if some was done already."""
        if tree:
            self.git("read-tree", "-u", "--reset", "--no-recurse-submodules", tree)
        self._note(cell=cell, base=base, saved=None)

    def release(self) -> None:
        """Its work is saved elsewhere."""
        if self.cell:
            self._note(cell=None)

    def save(self, ref: str, message: str = "Work in progress\n") -> tuple[str, str]:
        """Commit all that is in it on its base, and keep that and the worker's own commits under `ref`.

        Returns the ref and the commit: those of the last save, if nothing has changed since.
        """
        self._unlock()
        left = [f":(exclude,literal){path}" for path in self._untouched()]
        added = try_git(self.path, *self._git_options(), "add", "-A", "--ignore-errors", "--", *left)
        self._unstage_copies()
        tree = self.git("write-tree")
        head = self._head()
        whole = not (
            added.returncode or "embedded git repository" in added.stderr or self._submodules_differ()
        )
        if whole and (last := self._notes.get("saved")) and last[:2] == [tree, head]:
            return last[2], last[3]
        commit = kept = commit_tree(self.site.root, tree, [self.base], message, self.site.identity)
        if head and head != self.base:
            kept = commit_tree(self.site.root, tree, [commit, head], message, self.site.identity)
        git(self.site.root, "update-ref", ref, kept, env=self.site.identity)
        if not whole:
            self._keep_copy(ref)
        self._note(saved=[tree, head, ref, commit])
        return ref, commit

    def _untouched(self) -> list[str]:
        """Files that only look changed, since they were committed against their line-end or filter rule."""
        if not (self.path / ".gitattributes").exists():
            return []
        words = self.git("diff-files", "-z", "--diff-filter=M").split("\0")
        blobs = {
            path: said.split()[2]
            for said, path in zip(words[::2], words[1::2], strict=False)
            if said.startswith((":100644 100644", ":100755 100755")) and path.isprintable() and path[0] != '"'
        }
        ask = ("hash-object", "--no-filters", "--stdin-paths")
        found = try_git(self.path, *self._git_options(), *ask, stdin="\n".join(blobs)).stdout.split()
        return [path for path, blob in zip(blobs, found, strict=False) if blob == blobs[path]]

    def _unstage_copies(self) -> None:
        """The user's `.env` stays out even if a worker drops its ignore rule. Only a `!` rule lets it in."""
        if not (copied := self._notes.get("copied")):
            return
        ask = ("check-ignore", "-z", "-v", "--no-index", "--stdin")
        words = try_git(self.path, *self._git_options(), *ask, stdin="\0".join(copied)).stdout.split("\0")
        wanted = {name for rule, name in zip(words[2::4], words[3::4], strict=True) if rule.startswith("!")}
        if private := [f":(literal){name}" for name in copied if name not in wanted]:
            self.git("rm", "-rfq", "--cached", "--ignore-unmatch", "--", *private)

    def _head(self) -> str:
        return try_git(self.path, *self._git_options(), "rev-parse", "-q", "--verify", "HEAD").stdout.strip()

    def unsaved_copy(self, ref: str) -> Path:
        """Where `save` puts the whole folder when it holds what a commit cannot."""
        return self.site.logs / "unsaved" / "-".join(ref.split("/")[-2:])

    def _submodules_differ(self) -> bool:
        present = [
            self.path / path
            for path in dependencies.submodules(self.path)
            if (self.path / path / ".git").exists()
        ]
        # Edits, or commits that exist nowhere else.
        return any(git(path, "status", "--porcelain") or self._has_own_commits(path) for path in present)

    @staticmethod
    def _has_own_commits(submodule: Path) -> bool:
        head = git(submodule, "rev-parse", "HEAD")
        return (submodule / ".git" / "objects" / head[:2] / head[2:]).exists() and not git(
            submodule, "branch", "-r", "--contains", head
        )

    def _keep_copy(self, ref: str) -> None:
        def readable_files(source: str, target: str) -> None:
            if os.path.isfile(source) and os.access(source, os.R_OK):
                shutil.copy2(source, target)

        shutil.rmtree(self.unsaved_copy(ref), ignore_errors=True)
        shutil.copytree(self.path, self.unsaved_copy(ref), symlinks=True, copy_function=readable_files)

    def remove(self) -> None:
        self._notes = {}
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
            "SWARM_CHECKOUT": str(self.site.checkout),
            "SWARM_PORT_BASE": str(ports),
            # Python trusts cached bytecode if size and second match, as they can for two quick checkouts.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if roots := self._notes.get("python"):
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

    def _registry_lock(self) -> FileLock:
        return FileLock(self.site.common_dir / "hive" / "worktrees.lock", poll_interval=0.002)

    def _set_up(self, command: str, commit: str, log: Path, stop: threading.Event) -> None:
        inputs = self.git("ls-tree", commit, "--", *_INSTALL_INPUTS)
        if self._notes.get("installed") == inputs:
            return
        self._note(installed=None)
        ended = self.shell(command, log, self.site.gate_seconds, stop)
        if ended.code:
            said = f"The worktree set-up command `{command}` failed: {ended.tail.strip()[-1500:]}"
            raise SetupFailed("invalid", f"{said}\nFix `worktree.setup` in swarm.toml.")
        self._note(installed=inputs)

    def _left_mid_operation(self) -> bool:
        unfinished = any(
            (self._git_dir / name).exists() for name in ("rebase-merge", "rebase-apply", "sequencer")
        )
        return unfinished or not (self.path / ".git").is_file()

    def _unlock(self) -> None:
        """Every process that worked here has ended, so a lock is a dead one's."""
        for name in ("index.lock", "HEAD.lock"):
            (self._git_dir / name).unlink(missing_ok=True)

    def _note(self, **notes: Any) -> None:
        self._notes |= notes
        draft = self._notes_file.with_suffix(".draft")
        draft.write_text(json.dumps(self._notes))
        draft.replace(self._notes_file)
