"""What stands in for a sandbox where there is none: a warning, and a watch on the person's repository."""

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from hive.git import try_git
from hive.journal.refs import BRANCH
from hive.words import some
from swarm.sandbox.sandbox import Sandbox

LANDING_FILE = "landing"  # in the hive's folder: the commit that a run has last moved a branch to
# Our own refs, and those that a background fetch moves.
_IGNORED = re.compile(rf"refs/(heads/swarm/|swarm-work/|heads/{BRANCH}$|remotes/|prefetch/)")


def unconfined_warning(sandbox: Sandbox) -> str:
    return f"Workers and gates run without a sandbox, and can change any file of yours. {sandbox.why_not}"


class RepositoryWatch:
    """The person's refs, git config and uncommitted edits, as they were when it was made."""

    def __init__(self, checkout: Path, state_dir: Path, local_files: Iterable[str]) -> None:
        self._checkout, self._landing = checkout, state_dir / LANDING_FILE
        self._refs, self._config = self._read_refs(), self._read_config()
        self._local_files = list(local_files)
        self._edits = self._read_edits()

    def edited_files(self) -> str:
        """A warning, or "". People edit while a run works, so this is no reason to stop it."""
        edits = self._read_edits()
        changed = sorted(
            path for path in self._edits | edits if self._edits.get(path, "") != edits.get(path, "")
        )
        if not changed:
            return ""
        return (
            f"Files in your checkout changed while workers ran without a sandbox: {some(changed)}. "
            "If you did not do that, read `git diff` and `git status`."
        )

    def reason_to_stop(self) -> str:
        """What has changed and how to go on, or "" if nothing has."""
        refs, config = self._read_refs(), self._read_config()
        changes = [
            f"{ref} ({self._refs.get(ref, 'none')} -> {refs.get(ref, 'none')})"
            for ref in sorted(self._refs.keys() | refs.keys())
            if self._refs.get(ref) != refs.get(ref) and not self._was_landed_on(ref, refs)
        ]
        # Only the keys, since a value may be a password.
        changes += sorted({"git config " + entry.partition("\n")[0] for entry in self._config ^ config})
        if not changes:
            return ""
        return (
            f"Your repository changed while workers ran without a sandbox: {some(changes)}. "
            "If you did not do that, undo it. Then go on with `swarm orchestrate resume`."
        )

    def _was_landed_on(self, ref: str, refs: dict[str, str]) -> bool:
        """Whether it has only moved forward, on the way to what another run has landed."""
        if ref not in refs or ref not in self._refs or not self._landing.exists():
            return False
        steps = pairwise([self._refs[ref], refs[ref], self._landing.read_text()])
        return not any(
            try_git(self._checkout, "merge-base", "--is-ancestor", *step).returncode for step in steps
        )

    def _read_refs(self) -> dict[str, str]:
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname)").split("\n")
        pairs = (line.split(" ") for line in listed if line and not _IGNORED.match(line.partition(" ")[0]))
        head = self._git("symbolic-ref", "-q", "HEAD") or self._git("rev-parse", "HEAD")[:12]
        return {ref: target[:12] for ref, target in pairs} | {"HEAD": head.strip()}

    def _read_edits(self) -> dict[str, tuple[int, int] | None]:
        """The size and time of each file that differs from `HEAD`. What another run lands does not."""
        listed = self._git("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames")
        paths = [entry[3:] for entry in listed.split("\0") if entry]
        return {path: _stamp(self._checkout / path) for path in (*paths, *self._local_files)}

    def _read_config(self) -> set[str]:
        return set(self._git("config", "--list", "-z").split("\0"))

    def _git(self, *args: str) -> str:
        """If a worker has broken the repository, git prints nothing, and that counts as a change."""
        return try_git(self._checkout, *args).stdout


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
