"""What a change must satisfy before any gate runs: its scope, and the protected paths."""

from collections.abc import Iterable, Sequence

from hive.config import PROJECT_FILE
from mail.paths import Paths

MAX_NAMED = 20
WORKFLOW_FOLDERS = (".swarm/workflows/", ".swarm/presets/")  # their files hold commands, as the config does


def among(paths: Paths, patterns: Sequence[str], names: Iterable[str]) -> list[str]:
    """The files that one of the normalised patterns covers."""
    return [name for name in names if any(paths.covers(pattern, name) for pattern in patterns)]


def in_scope(paths: Paths, scope: Sequence[str], changed: Sequence[str]) -> set[str]:
    """The changed files that the scope covers. Whoever may change a manifest may change its lock file."""
    from swarm.environments import lock_files_of

    own = among(paths, scope, changed)
    return {*own, *(lock for path in own for lock in lock_files_of(path, changed))}


def protected_changes(
    paths: Paths, protected: Sequence[str], scope: Sequence[str], changed: Sequence[str]
) -> list[str]:
    """Each is worded to follow "It". The config and workflow files count too, unless the scope names them."""
    patterns = [*map(paths.normalise, protected), *([] if PROJECT_FILE in scope else [PROJECT_FILE])]
    workflows = {name for name in changed if name.lower().startswith(WORKFLOW_FOLDERS)}.difference(scope)
    found = sorted({*among(paths, patterns, changed), *workflows})
    reasons = [f"changes {name}, which is protected" for name in found[:MAX_NAMED]]
    if len(found) > MAX_NAMED:
        reasons.append(f"changes {len(found) - MAX_NAMED} more protected files")
    return reasons
