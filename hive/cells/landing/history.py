"""Finding a run's work in a branch's history, however it got there: merged, rebased, picked or squashed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from hive.cells.landing.review import CodeInReview
from hive.git import MAX_TEXT_BYTES, git, is_ancestor, try_git

MAX_COMMITS = 2_000
MAX_COMPARED = 200  # commits whose patch is compared with one run's
MAX_FILES = 10
# `git merge --squash` indents the messages that it quotes.
_TRAILER = re.compile(r"^[ \t]*Cell: (\S+)[ \t\r]*$", re.MULTILINE)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]+)", re.MULTILINE)


def branches_with(root: Path, commit: str) -> set[str]:
    options = ("--format=%(refname)", "--contains", commit, "refs/heads", "refs/remotes")
    return set(try_git(root, "for-each-ref", *options).stdout.split())


def present(root: Path, commits: Iterable[str]) -> set[str]:
    """Those that this clone has. A partial clone does not fetch the others."""
    asked = "".join(f"{commit}\n" for commit in commits if commit)
    listed = git(root, "cat-file", "--batch-check", stdin=asked, env={"GIT_NO_LAZY_FETCH": "1"})
    return {line.split()[0] for line in listed.splitlines() if " commit " in line}


def with_change(root: Path, review: CodeInReview) -> CodeInReview:
    """The review, with what is needed to recognise its change once it has been squashed."""
    pair = f"{review.head} {review.base}"
    files = _changed_files(root, [pair]).get(review.head, [])[:MAX_FILES]
    return review._replace(patch=_patch_ids(root, [pair]).get(review.head, ""), files=tuple(files))


def _diffs(root: Path, commits: Iterable[str], *options: str) -> str:
    """Of each commit against its parent, or against a second commit on its line."""
    listed = "".join(f"{commit}\n" for commit in commits)
    quoted = ("-c", "core.quotePath=true")  # so that a name is ASCII, and the same in every clone
    bounded = ("-c", f"core.bigFileThreshold={MAX_TEXT_BYTES}")
    return git(root, *quoted, *bounded, "diff-tree", "--stdin", "-r", "--no-renames", *options, stdin=listed)


def _changed_files(root: Path, commits: Iterable[str]) -> dict[str, list[str]]:
    changed: dict[str, list[str]] = {}
    for line in _diffs(root, commits, "--raw").splitlines():
        if not line.startswith(":"):
            files = changed[line] = []
        else:
            files.append(line.partition("\t")[2])
    return changed


def _patch_ids(root: Path, commits: Iterable[str]) -> dict[str, str]:
    """By commit. With no context, an id survives changes to the lines nearby."""
    diffs = _diffs(root, commits, "-p", "-U0", "--full-index")
    listed = git(root, "patch-id", "--stable", stdin=f"{diffs}\n").split()
    return dict(zip(listed[1::2], listed[::2], strict=True))


class History:
    """The commits that `tip` has and `known` lack. Each part is read once, and only if it is needed."""

    def __init__(self, root: Path, tip: str, known: Iterable[str]) -> None:
        self.root, self.tip = root, tip
        revisions = "".join([f"{tip}\n", *(f"^{commit}\n" for commit in known if commit)])
        options = (f"-{MAX_COMMITS}", "-z", "--no-show-signature", "--format=%H%n%B", "--ignore-missing")
        entries = git(root, "log", *options, "--stdin", stdin=revisions).split("\0")
        self.messages = dict(entry.partition("\n")[::2] for entry in entries if entry)
        self._patches: dict[str, str | None] = {}
        self._naming: defaultdict[str, list[str]] = defaultdict(list)
        for commit, message in self.messages.items():
            for cell in _TRAILER.findall(message):
                self._naming[cell].append(commit)

    def find(self, cells: Mapping[str, CodeInReview]) -> dict[str, str]:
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

    def revert_of(self, id: str, review: CodeInReview) -> str:
        """The commit that reverts a cell's work, unless that was reverted in turn."""
        reverts = {
            reverted: commit
            for commit, message in reversed(self.messages.items())
            for reverted in _REVERTS.findall(message)
        }
        # After a fast-forward, the commit that it landed with is the run's last, which may be another cell's.
        for commit in {review.commit, *self._naming.get(id, ()), *({review.landed} - {review.head})}:
            chain = [commit]
            while chain[-1] in reverts and reverts[chain[-1]] not in chain:
                chain.append(reverts[chain[-1]])
            if len(chain) % 2 == 0:
                return chain[-1]
        return ""

    def _squashed(self, review: CodeInReview) -> str:
        files = set(review.files)
        touching = [commit for commit, changed in self._files.items() if not files.isdisjoint(changed)]
        if not touching:
            return ""
        alike = [commit for commit in touching if files.issubset(self._files[commit])][:MAX_COMPARED]
        if unread := [commit for commit in alike if commit not in self._patches]:
            self._patches |= dict.fromkeys(unread) | _patch_ids(self.root, unread)
        if same := self._first_after(
            review.base, (each for each in alike if self._patches[each] == review.patch)
        ):
            return same
        # It was squashed together with other changes, if merging it again would change nothing.
        merged = try_git(self.root, "merge-tree", "--write-tree", "--no-messages", self.tip, review.head)
        return self.tip if not merged.returncode and merged.stdout.strip() == self._tree else ""

    def _first_after(self, base: str, commits: Iterable[str]) -> str:
        """What the run started from may hold earlier work on the same cell."""
        return next((commit for commit in commits if not is_ancestor(self.root, commit, base)), "")

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        return _changed_files(self.root, self.messages) if self.messages else {}

    @cached_property
    def _tree(self) -> str:
        return git(self.root, "rev-parse", f"{self.tip}^{{tree}}")
