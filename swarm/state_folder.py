"""Our own folder on this machine, which holds workspaces and the caches that stand in for the person's."""

import os
from pathlib import Path

NESTED_STATE = "SWARM_NESTED_STATE"  # the part of it that a run inside the sandbox can write
_GENERATION = "cache-generation"


def xdg_folder(variable: str, default: str) -> Path:
    """`default` is from the home folder. By the XDG specification, a relative value does not count."""
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path.home() / default


def user_state() -> Path:
    """The same on macOS, since many build scripts fail on the space in its `Application Support`."""
    folder = xdg_folder("XDG_STATE_HOME", ".local/state") / "hiveswarm"
    nested = Path(os.environ.get(NESTED_STATE, folder))
    return nested if nested.is_relative_to(folder) else folder


def caches_folder(state: Path) -> Path:
    return state / "caches"


def cache_generation() -> str:
    """Changes whenever the caches are freed. Installed packages may link into them, as to uv's Pythons."""
    path = user_state() / _GENERATION
    return path.read_text() if path.exists() else ""


def start_cache_generation() -> None:
    (user_state() / _GENERATION).write_text(os.urandom(8).hex())
