"""Which of a change's files are its own to change, and which only a person may let through."""

from collections.abc import Iterable, Sequence

from mail.paths import Paths


def among(paths: Paths, patterns: Sequence[str], names: Iterable[str]) -> list[str]:
    """The files that one of the normalised patterns covers."""
    return [name for name in names if any(paths.covers(pattern, name) for pattern in patterns)]


def protected_changes(paths: Paths, protected: Sequence[str], names: Iterable[str]) -> list[str]:
    """Each is worded to follow "It"."""
    found = sorted(among(paths, protected, names))
    more = [f"changes {len(found) - 20} more protected files"] * (len(found) > 20)
    return [f"changes {name}, which is protected" for name in found[:20]] + more
