"""Which paths may be written. Every backend enforces the same rules."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

# Real paths, each with whether it is writable. The most specific one wins, and all else is read-only.
Rules = Mapping[Path, bool]


def rules_for(paths: Iterable[Path], *, writable: bool) -> dict[Path, bool]:
    return {Path(os.path.realpath(path)): writable for path in paths}


def is_writable(rules: Rules, path: Path) -> bool:
    return next((rules[place] for place in (path, *path.parents) if place in rules), False)


def boundaries(rules: Rules) -> dict[Path, bool]:
    """The rules that differ from the one above them, parents first."""
    return {
        path: writable
        for path, writable in sorted(rules.items())
        if writable != (path != path.parent and is_writable(rules, path.parent))
    }


def existing(rules: Rules) -> dict[Path, bool]:
    """Linux attaches a rule to a file, so it cannot hold one for a path that is not there."""
    return {path: writable for path, writable in rules.items() if os.path.exists(path)}


def pinned_folders(rules: Rules) -> set[Path]:
    """The writable folders that hold something protected, which renaming them would carry away."""
    protected = (path for path, writable in boundaries(rules).items() if not writable)
    return {parent for path in protected for parent in path.parents if is_writable(rules, parent)}
