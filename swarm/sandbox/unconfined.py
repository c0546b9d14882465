"""What stands in for a sandbox where there is none: a warning, and a watch on the person's repository."""

import re
from pathlib import Path

from hive.git import try_git
from hive.journal.refs import BRANCH
from swarm.sandbox.sandbox import Sandbox

MAX_NAMED = 10
# Our own refs, and those that a background fetch moves.
_IGNORED = re.compile(rf"refs/(heads/swarm/|swarm-work/|heads/{BRANCH}$|remotes/|prefetch/)")


def unconfined_warning(sandbox: Sandbox) -> str:
    return f"Workers and gates run without a sandbox, and can change any file of yours. {sandbox.why_not}"


class RepositoryWatch:
    """The person's refs and git config, as they were when it was made."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._refs, self._config = self._read_refs(), self._read_config()

    def reason_to_stop(self) -> str:
        """What has changed and how to go on, or "" if nothing has."""
        refs, config = self._read_refs(), self._read_config()
        changes = [
            f"{ref} ({self._refs.get(ref, 'none')} -> {refs.get(ref, 'none')})"
            for ref in sorted(self._refs.keys() | refs.keys())
            if self._refs.get(ref) != refs.get(ref)
        ]
        # Only the keys, since a value may be a password.
        changes += sorted({"git config " + entry.partition("\n")[0] for entry in self._config ^ config})
        if not changes:
            return ""
        more = f" and {len(changes) - MAX_NAMED} more" if len(changes) > MAX_NAMED else ""
        return (
            f"Your repository changed while workers ran without a sandbox: {', '.join(changes[:MAX_NAMED])}"
            f"{more}. If you did not do that, undo it. Then go on with `swarm orchestrate resume`."
        )

    def _read_refs(self) -> dict[str, str]:
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname)").split("\n")
        pairs = (line.split(" ") for line in listed if line and not _IGNORED.match(line.partition(" ")[0]))
        head = self._git("symbolic-ref", "-q", "HEAD") or self._git("rev-parse", "HEAD")[:12]
        return {ref: target[:12] for ref, target in pairs} | {"HEAD": head.strip()}

    def _read_config(self) -> set[str]:
        return set(self._git("config", "--list", "-z").split("\0"))

    def _git(self, *args: str) -> str:
        """If a worker has broken the repository, git prints nothing, and that counts as a change."""
        return try_git(self._checkout, *args).stdout
