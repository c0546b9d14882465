"""The files that a project's unrelated changes all add to, such as its changelog."""

from collections import Counter

from hive.git import try_git
from hive.repo import Repo
from learning.repository.index import OFFLINE, SECONDS, Index, with_index

RECENT_COMMITS = 200
MIN_COMMITS = 3
MIN_SHARE = 0.05  # of the recent commits that changed several files
MAX_CANDIDATES = 30
MAX_ADDED_LINES = 12  # A longer addition is a feature or a test, and not an entry in a list.
MAX_SHARED = 8


def usually_shared(repo: Repo) -> list[str]:
    """Files to which many commits add a few lines, alongside differing other files. Most often first."""
    return only_added_to(repo, with_index(repo, _busiest, contents=False))


def only_added_to(repo: Repo, candidates: list[str]) -> list[str]:
    """The first few of these files to which most commits add only a few lines."""
    if not candidates:
        return []
    options = ("--no-merges", "--no-renames", "--no-show-signature", "--numstat", "-z", "--format=")
    arguments = ("--literal-pathspecs", "log", *options, f"-{RECENT_COMMITS}", "--", *candidates)
    changes: Counter[str] = Counter()
    additions: Counter[str] = Counter()
    for entry in try_git(repo.root, *arguments, env=OFFLINE, timeout=SECONDS).stdout.split("\0")[:-1]:
        added, removed, path = entry.lstrip("\n").split("\t", 2)
        changes[path] += 1
        # An entry at the end of a list may rewrite one line, to add a comma or a name.
        if added.isdecimal() and int(removed) <= 1 and int(removed) < int(added) <= MAX_ADDED_LINES:
            additions[path] += 1
    found = [path for path in candidates if additions[path] >= max(MIN_COMMITS, changes[path] / 2)]
    return found[:MAX_SHARED]


def _busiest(index: Index) -> list[str]:
    commits = [paths for paths in index.paths_of(index.history()[:RECENT_COMMITS]).values() if len(paths) > 1]
    counts, tracked = Counter(path for paths in commits for path in paths), index.ages()
    return [
        path
        for path, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MAX_CANDIDATES]
        if path in tracked
        and count >= MIN_SHARE * len(commits)
        # A file that always comes with the same ones belongs to them, as a module's tests do.
        and len({tuple(paths) for paths in commits if path in paths}) >= MIN_COMMITS
    ]
