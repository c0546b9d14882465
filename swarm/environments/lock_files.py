"""Bringing a lock file in line with its manifests, with as few changes as its package manager allows."""

import posixpath

from swarm.environments import node_managers
from swarm.environments.manifests import NODE_LOCKS

_NPM = ("install", "--package-lock-only", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
_NODE_OPTIONS = {
    node_managers.NPM: _NPM,
    node_managers.PNPM: ("install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts"),
    node_managers.YARN: ("install", "--ignore-scripts", "--prefer-offline", "--non-interactive"),
    node_managers.BERRY: ("install", "--mode=update-lockfile"),
    node_managers.BUN: ("install", "--lockfile-only", "--ignore-scripts"),
}
_OTHERS = {
    "uv.lock": ["uv", "lock"],
    "poetry.lock": ["poetry", "lock"],
    "Cargo.lock": ["cargo", "update", "--workspace"],
}
RELOCKING = node_managers.INSTALLING | {
    "POETRY_VIRTUALENVS_CREATE": "false",
    "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
}


def relock_command(path: str, text: str) -> list[str] | None:
    """What to run in the lock file's folder. None if its package manager is not known."""
    name = posixpath.basename(path)
    if name in NODE_LOCKS:
        manager = next(each for each in _NODE_OPTIONS if name in each.locks)
        if manager is node_managers.YARN and node_managers.is_from_berry(text):
            manager = node_managers.BERRY
        return [*node_managers.command(manager), *_NODE_OPTIONS[manager]]
    if name == "poetry.lock" and "by Poetry 1." in text[:200]:  # Without this, it upgrades every package.
        return [*_OTHERS[name], "--no-update"]
    return _OTHERS.get(name)
