"""Warnings about a plan that splits what belongs together."""

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hive.store import Store
from hive.words import clip
from learning.outcomes.ledger import ledger
from learning.repository.index import Index, with_index
from learning.settings import read_settings

MIN_TOGETHER = 4
MIN_SHARE = 0.5  # of the commits that changed either file, so that a changelog is coupled to nothing
MIN_CONFLICT = 0.25  # a single conflict counts for two half-lives
MAX_WARNINGS = 5


class Tie(NamedTuple):
    strength: float
    pair: tuple[int, int]
    reason: str


def plan_warnings(
    store: Store, files: list[list[str]], parallel: list[tuple[int, int]], covers: Callable[[str, str], bool]
) -> list[str]:
    """Check each subtask's `files` against history. `parallel` lists the pairs that may run at once."""
    pairs = {(min(pair), max(pair)) for pair in parallel}
    if not pairs:
        return []
    conflicts = _conflicts(store)

    def find_ties(index: Index) -> list[Tie]:
        owners = _owners(files, sorted(index.ages().keys() | conflicts.keys()), covers)
        return [*_conflicting(conflicts, owners, files, pairs), *_coupled(index, owners, pairs)]

    found = with_index(store.repo, find_ties, contents=False)
    ties: dict[tuple[int, int], Tie] = {}
    for tie in sorted(found, key=lambda tie: (-tie.strength, tie.pair, tie.reason)):
        ties.setdefault(tie.pair, tie)
    warnings = [
        f"subtasks[{first}] and subtasks[{second}] may run together, but {tie.reason}. "
        "Join them, or make one depend on the other."
        for (first, second), tie in list(ties.items())[:MAX_WARNINGS]
    ]
    if len(ties) > MAX_WARNINGS:
        warnings.append(f"{len(ties) - MAX_WARNINGS} more pairs of subtasks are tied in the same way.")
    if 2 * len(ties) > len(pairs):
        warnings.append(
            f"This task is better left whole: {len(ties)} of the {len(pairs)} pairs of subtasks that may run "
            "together split files that belong together. Give it to one worker as a single subtask."
        )
    return warnings


def _owners(
    files: list[list[str]], paths: list[str], covers: Callable[[str, str], bool]
) -> dict[str, set[int]]:
    """The subtasks that cover each of the sorted paths."""
    subtasks: dict[str, set[int]] = defaultdict(set)
    for number, patterns in enumerate(files):
        for pattern in patterns:
            subtasks[pattern].add(number)
    owners: dict[str, set[int]] = defaultdict(set)
    for pattern, numbers in subtasks.items():
        # Only paths with the pattern's plain start, and its other plain parts, are worth asking about.
        plain = re.sub(r"[\[{].*[\]}]|\\", "*", pattern.removeprefix("./").rstrip("/"))
        start, *parts = re.split(r"[*?]+", "" if plain == "." else plain)
        longest = max((part.strip("/") for part in parts), key=len, default="")
        for path in paths[bisect.bisect_left(paths, start) : bisect.bisect_left(paths, start + "\U0010ffff")]:
            if longest in path and covers(pattern, path):
                owners[path] |= numbers
    return dict(owners)


def _coupled(index: Index, owners: dict[str, set[int]], pairs: set[tuple[int, int]]) -> Iterator[Tie]:
    commits = {path: index.commits_of(path) for path in owners}
    changed: dict[int, list[str]] = defaultdict(list)
    for path in sorted(commits):
        for commit in commits[path] if len(commits[path]) >= MIN_TOGETHER else ():
            changed[commit].append(path)
    together = Counter(
        (path, other)
        for paths in changed.values()
        for at, path in enumerate(paths)
        for other in paths[at + 1 :]
    )
    for (path, other), count in together.items():
        either = len(commits[path]) + len(commits[other]) - count
        if count >= MIN_TOGETHER and count >= MIN_SHARE * either:
            reason = f"{path} and {other} changed together in {count} of their {either} commits"
            for pair in _split(owners[path], owners[other], pairs):
                yield Tie(count / either, pair, reason)


class _Conflict(NamedTuple):
    weight: float
    cells: list[str]
    partners: set[str]  # files that conflicted in the same merges


def _conflicts(store: Store) -> dict[str, _Conflict]:
    settings, now = read_settings(store.repo), store.now()
    query = "SELECT attempt, path, at, cell FROM learning_conflicts ORDER BY at DESC LIMIT 2000"
    rows = ledger(store).execute(query).fetchall()
    merges: dict[str, set[str]] = defaultdict(set)
    for attempt, path, _, _ in rows:
        merges[attempt].add(path)
    found: dict[str, _Conflict] = {}
    for attempt, path, at, cell in rows:
        weight, cells, partners = found.get(path, _Conflict(0, [], set()))
        found[path] = _Conflict(weight + settings.decay(now - at), [*cells, cell], partners | merges[attempt])
    return {path: conflict for path, conflict in found.items() if conflict.weight >= MIN_CONFLICT}


def _conflicting(
    conflicts: dict[str, _Conflict],
    owners: dict[str, set[int]],
    files: list[list[str]],
    pairs: set[tuple[int, int]],
) -> Iterator[Tie]:
    unscoped = {number for number, patterns in enumerate(files) if not patterns}  # these may touch anything
    for path in sorted(conflicts.keys() & owners.keys(), key=lambda path: -conflicts[path].weight)[:50]:
        weight, cells, partners = conflicts[path]
        where = f"in {', '.join(clip(cell, 40) for cell in list(dict.fromkeys(cells))[:3])}"
        for pair in _split(owners[path], owners[path] | unscoped, pairs):
            yield Tie(2 + weight, pair, f"both can change {path}, which conflicted before ({where})")
        for other in partners & owners.keys() - {path}:
            for pair in _split(owners[path], owners[other], pairs):
                yield Tie(
                    1 + weight, pair, f"{' and '.join(sorted((path, other)))} conflicted before ({where})"
                )


def _split(ours: set[int], theirs: set[int], pairs: set[tuple[int, int]]) -> set[tuple[int, int]]:
    return {(min(one, other), max(one, other)) for one in ours for other in theirs} & pairs
