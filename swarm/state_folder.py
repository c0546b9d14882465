"""Our own folder on this machine, which holds workspaces and the caches that stand in for the person's."""

import os
from pathlib import Path

NESTED_STATE = "SWARM_NESTED_STATE"  # the part of it that a run inside the sandbox can write


def user_state() -> Path:
    """The same on macOS, since many build scripts fail on the space in its `Application Support`."""
    named = os.environ.get("XDG_STATE_HOME", "")
    folder = Path(named if os.path.isabs(named) else Path.home() / ".local" / "state", "hiveswarm")
    nested = Path(os.environ.get(NESTED_STATE, folder))
    return nested if nested.is_relative_to(folder) else folder
