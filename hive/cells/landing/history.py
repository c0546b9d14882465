"""Finding a run's work in a branch's history, however it got there: merged, rebased, picked or squashed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from hive.cells.landing.review import Review
from hive.git import git, try_git

MAX_COMMITS = 2_000
MAX_FILES = 10
# `git merge --squash` indents the messages that it quotes.
_TRAILER = re.compile(r"^[ \t]*Cell: (\S+)[ \t\r]*$", re.MULTILINE)


def is_ancestor(root: Path, older: str, newer: str) -> bool:
    return try_git(root, "merge-base", "--is-ancestor", older, newer).returncode == 0


def branches_with(root: Path, commit: str) -> set[str]:
    options = ("--format=%(refname)", "--contains", commit, "refs/heads", "refs/remotes")
    return set(try_git(root, "for-each-ref", *options).stdout.split())


def present(root: Path, commits: Iterable[str]) -> set[str]:
    """Those that this clone has. A partial clone does not fetch the others."""
    asked = "".join(f"{commit}\n" for commit in commits if commit)
    listed = git(root, "cat-file", "--batch-check", stdin=asked, env={"GIT_NO_LAZY_FETCH": "1"})
    return {line.split()[0] for line in listed.splitlines() if " commit " in line}


def with_change(root: Path, review: Review) -> Review:
    """The review, with what is needed to recognise its change once it has been squashed."""
    pair = f"{review.head} {review.base}\n"
    files = tuple(_changed_files(root, pair)[:MAX_FILES])
    return review._replace(patch=next(iter(_patch_ids(root, pair)), ""), files=files)


def _changed_files(root: Path, commits: str) -> list[str]:
    options = ("-r", "--name-only", "--no-commit-id", "--no-renames")
    # Quoted, so that any name can be stored.
    return git(
        root, "-c", "core.quotePath=true", "diff-tree", "--stdin", *options, stdin=commits
    ).splitlines()


def _patch_ids(root: Path, commits: str) -> dict[str, str]:
    """Commits by patch id. With no context, an id survives changes to the lines nearby."""
    diffs = git(root, "diff-tree", "--stdin", "-p", "-U0", "--full-index", "--no-renames", stdin=commits)
    listed = git(root, "patch-id", "--stable", stdin=f"{diffs}\n").split()
    return dict(zip(listed[::2], listed[1::2], strict=True))


class History:
    """The commits that `tip` has and `known` lack. Each part is read once, and only if it is needed."""

    def __init__(self, root: Path, tip: str, known: Iterable[str]) -> None:
        self.root, self.tip = root, tip
        revisions = "".join([f"{tip}\n", *(f"^{commit}\n" for commit in known if commit)])
        options = (f"-{MAX_COMMITS}", "-z", "--no-show-signature", "--format=%H%n%B", "--ignore-missing")
        entries = git(root, "log", *options, "--stdin", stdin=revisions).split("\0")
        self.messages = dict(entry.partition("\n")[::2] for entry in entries if entry)
        self._naming: defaultdict[str, list[str]] = defaultdict(list)
        for commit, message in self.messages.items():
            for cell in _TRAILER.findall(message):
                self._naming[cell].append(commit)

    def find(self, cells: Mapping[str, Review]) -> dict[str, str]:
        """A commit that holds the work, for each of one run's cells that has landed."""
        review = next(iter(cells.values()))
        if review.head in self.messages:
            return dict.fromkeys(cells, review.head)
        found = {
            id: commit
            for id, each in cells.items()
            if each.commit and (commit := self._first_after(review.base, self._naming.get(id, ())))
        }
        if found and all(id in found for id, each in cells.items() if each.commit):
            newest = next(commit for commit in self.messages if commit in found.values())
            return dict.fromkeys(cells, newest) | found
        whole = self._squashed(review)
        return dict.fromkeys(cells, whole) | found if whole else found

    def _squashed(self, review: Review) -> str:
        if not self.messages or self._files.isdisjoint(review.files):
            return ""
        if review.patch in self._patches:
            return self._first_after(review.base, [self._patches[review.patch]])
        # It was squashed together with other changes, if merging it again would change nothing.
        merged = try_git(self.root, "merge-tree", "--write-tree", "--no-messages", self.tip, review.head)
        return self.tip if not merged.returncode and merged.stdout.strip() == self._tree else ""

    def _first_after(self, base: str, commits: Iterable[str]) -> str:
        """What the run started from may hold earlier work on the same cell."""
        return next((commit for commit in commits if not is_ancestor(self.root, commit, base)), "")

    @cached_property
    def _listed(self) -> str:
        return "".join(f"{commit}\n" for commit in self.messages)

    @cached_property
    def _files(self) -> set[str]:
        return set(_changed_files(self.root, self._listed))

    @cached_property
    def _patches(self) -> dict[str, str]:
        return _patch_ids(self.root, self._listed)

    @cached_property
    def _tree(self) -> str:
        return git(self.root, "rev-parse", f"{self.tip}^{{tree}}")
