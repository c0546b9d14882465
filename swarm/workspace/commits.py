"""Commits and merges made from objects alone, with no checkout."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal
from hive.git import git, try_git
from hive.git import is_ancestor as is_ancestor


class Conflict(NamedTuple):
    blobs: dict[str, str]  # by stage, for the sides on which it is a regular file
    kinds: set[str]  # as git names them


def work_refs(run: str) -> str:
    """The prefix of all that a run has saved."""
    return f"refs/swarm-work/{run}/"


def saved_ref(run: str, cell: str, name: object) -> str:
    safe = "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in cell)
    return f"{work_refs(run)}{safe}/{name}"


def resolve(root: Path, name: str) -> str | None:
    return try_git(root, "rev-parse", "-q", "--verify", f"{name}^{{commit}}").stdout.strip() or None


def branch_tip(root: Path, branch: str) -> str | None:
    return resolve(root, f"refs/heads/{branch}")


def current_branch(root: Path) -> str:
    """It is "" on a detached HEAD."""
    return git(root, "branch", "--show-current")


def commit_tree(
    root: Path,
    tree: str,
    parents: Iterable[str],
    message: str,
    identity: Mapping[str, str],
    *,
    sign: bool = False,
) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    if sign:
        options.append("-S")
    return git(root, "commit-tree", *options, tree, stdin=message, env=identity)


def identity_of(name: str = "", **more: str) -> dict[str, str]:
    """Git's variables for an author and committer who has no address of their own."""
    values = {"NAME": name or "Hiveswarm", "EMAIL": "hiveswarm@localhost", **more}
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in values.items()}


def scratch_identity() -> dict[str, str]:
    """For commits that no branch will hold.

    Git walks history newest first, so a date in the past would have it read every commit since.
    """
    return identity_of(DATE=f"@{int(time.time())} +0000")


def empty_commit(root: Path, identity: Mapping[str, str]) -> str:
    """Something to start from in a repository with no commit."""
    return commit_tree(root, git(root, "mktree"), [], "Start the project\n", identity)


def with_parent(root: Path, commit: str, parent: str) -> str:
    """A commit with the same files on another parent. Git before 2.40 cannot be told a merge's base."""
    return commit_tree(root, f"{commit}^{{tree}}", [parent], "One side of a merge\n", scratch_identity())


def merge_trees(root: Path, ours: str, theirs: str) -> tuple[str, dict[str, Conflict]]:
    """The merged tree, with markers where it conflicts, and the paths that do."""
    done = try_git(root, "merge-tree", "--write-tree", "-z", ours, theirs)
    words = iter(done.stdout.split("\0"))
    if not (tree := next(words)):
        raise Refusal("git", f"Could not merge {theirs[:10]} into {ours[:10]}: {done.stderr.strip()}")
    conflicts: dict[str, Conflict] = defaultdict(lambda: Conflict({}, set()))
    if not done.returncode:
        return tree, {}
    while entry := next(words, ""):
        about, _, path = entry.partition("\t")
        mode, blob, stage = about.split()
        conflicts[path].blobs[stage] = blob
        if not mode.startswith("100"):
            conflicts[path].kinds.add("not a file")
    while (count := next(words, "")).isdecimal():
        paths, kind, _ = [next(words) for _ in range(int(count))], next(words), next(words)
        if kind.startswith("CONFLICT"):  # Some, such as a folder renamed two ways, name no file.
            for path in [path for path in paths if path in conflicts] or ["."]:
                conflicts[path].kinds.add(kind.removeprefix("CONFLICT").strip(" ()"))
    return tree, dict(conflicts) or {".": Conflict({}, set())}


def changed_files(root: Path, old: str, new: str) -> dict[str, str]:
    """Path -> A, M, D or T. A rename is both of its paths."""
    words = git(root, "diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new).split("\0")
    return dict(zip(words[1::2], words[::2], strict=False))


def new_contents(root: Path, old: str, new: str) -> dict[str, str]:
    """Path -> mode and object id, where `new` differs from `old`. A deleted file has zeros."""
    words = git(root, "diff-tree", "-r", "-z", "--no-renames", old, new).split("\0")
    return {path: " ".join(said.split()[1:4:2]) for said, path in zip(words[::2], words[1::2], strict=False)}


def graft(root: Path, onto: str, source: str, paths: Iterable[str]) -> str:
    """The tree of `onto`, with these paths as `source` has them."""
    contents = new_contents(root, onto, source)
    listed = "".join(f"{contents[path]}\t{path}\0" for path in paths if path in contents)
    return _tree_with(root, onto, listed)


def with_files(root: Path, onto: str, files: Mapping[str, bytes | None]) -> str:
    """The tree of `onto`, with these contents. None deletes a file, and a new one takes a script's mode."""
    modes = {}
    for entry in git(root, "ls-tree", "-r", "-z", onto).split("\0"):
        modes[entry.partition("\t")[2]] = entry[:6]
    listed = []
    for path, content in files.items():
        blob = git(root, "hash-object", "-w", "--stdin", stdin=os.fsdecode(content or b""))
        mode = modes.get(path) or ("100755" if (content or b"").startswith(b"#!") else "100644")
        listed.append(f"{0 if content is None else mode} {blob}\t{path}\0")
    return _tree_with(root, onto, "".join(listed))


def _tree_with(root: Path, onto: str, entries: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        git(root, "read-tree", onto, env=index)
        git(root, "update-index", "-z", "--index-info", stdin=entries, env=index)
        return git(root, "write-tree", env=index)


def readable(text: str) -> str:
    """Git's output as text that can be stored and sent, even where a path or a file is not UTF-8."""
    return text.encode(errors="replace").decode()
