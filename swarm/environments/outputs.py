"""What an install left in the work tree, besides packages."""

import os
from pathlib import Path

from swarm.environments import files
from swarm.environments.context import Context

# Git runs in the sandbox, because an install script can edit the workspace's git config.
_STATUS = 'git status --porcelain -z --no-renames --ignored=matching -unormal --ignore-submodules=all >"$0"'


class Outputs:
    """Watches the work tree from now on, apart from the places of packages."""

    def __init__(self, context: Context, places: list[Path]) -> None:
        self._context = context
        self._places = places
        found = self._status()
        # The commit may track a file that was generated until now, and so has just been removed.
        self._restore([name for name, state in found.items() if state == " D"])
        self._known = {name for name, state in found.items() if state != " D"}

    def collect(self) -> list[Path]:
        """Undo what git would commit, and return the ignored files that are new since the last call."""
        made, edited = [], []
        for name, state in self._status().items():
            path = self._context.tree / name
            if name in self._known:
                continue
            if state not in ("??", "!!"):
                edited.append(name)
            elif any(path.is_relative_to(place) or place.is_relative_to(path) for place in self._places):
                continue
            elif state == "??":
                files.remove(path)
            elif path.name != "__pycache__":
                made.append(path)
                self._known.add(name)
        self._restore(edited)
        return made

    def _status(self) -> dict[str, str]:
        """Each path that is not as committed, with git's two letters for it."""
        listing = self._context.outside / "status"
        files.make_room(listing)
        self._context.run(["sh", "-c", _STATUS, str(listing)])
        entries = os.fsdecode(files.read(listing)).split("\0")[:-1]
        return {entry[3:].rstrip("/"): entry[:2] for entry in entries}

    def _restore(self, names: list[str]) -> None:
        if names:
            self._context.run(["git", "--literal-pathspecs", "restore", "-SW", "--source=HEAD", "--", *names])
