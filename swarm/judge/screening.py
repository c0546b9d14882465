"""What a change must satisfy before any gate runs: its scope, protected paths, and no credentials."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hive.config import PROJECT_FILE
from mail.paths import Paths

MAX_NAMED = 20


def among(paths: Paths, patterns: Sequence[str], names: Iterable[str]) -> list[str]:
    """The files that one of the normalised patterns covers."""
    return [name for name in names if any(paths.covers(pattern, name) for pattern in patterns)]


def in_scope(paths: Paths, scope: Sequence[str], changed: Sequence[str]) -> set[str]:
    """The changed files that the scope covers. Whoever may change a manifest may change its lock file."""
    from swarm.environments import lock_files_of

    own = among(paths, scope, changed)
    return {*own, *(lock for path in own for lock in lock_files_of(path, changed))}


def guarded_patterns(paths: Paths, protected: Sequence[str], scope: Sequence[str]) -> list[str]:
    """The config names the gates and the protected paths, so it is one of them unless a plan names it."""
    config = [] if PROJECT_FILE in scope else [PROJECT_FILE]
    return [*map(paths.normalise, protected), *config]


def needs_a_person(
    root: Path, paths: Paths, guarded: Sequence[str], before: str, after: str, changed: Iterable[str]
) -> list[str]:
    """Why only a person may let the change through. Each reason is worded to follow "It"."""
    from swarm.workspace.leaks import credentials_added

    found = sorted(among(paths, guarded, changed))
    reasons = [f"changes {name}, which is protected" for name in found[:MAX_NAMED]]
    if len(found) > MAX_NAMED:
        reasons.append(f"changes {len(found) - MAX_NAMED} more protected files")
    return reasons + credentials_added(root, before, after)[:MAX_NAMED]
