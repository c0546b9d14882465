"""Applying one change onto another commit, and resolving the conflicts that need no judgement."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

from hive.git import MAX_TEXT_BYTES, git
from swarm.environments.manifests import is_lock_file
from swarm.workspace import commits
from swarm.workspace.context import RunContext
from swarm.workspace.objects import git_in, read_objects
from swarm.workspace.resolving.lock_files import merge_lock_file
from swarm.workspace.resolving.text import Sides, merge_text

_BASE, _OURS, _THEIRS = "123"


class Merged(NamedTuple):
    tree: str  # with git's markers where it conflicts
    conflicts: list[str]
    resolved: list[str]  # the paths that merged, but not by git alone
    needs_gate: tuple[str, ...] = ()  # those of them that are right only if a gate that reads them passes


def merge_change(
    context: RunContext,
    tip: str,
    commit: str,
    stop: threading.Event | None = None,
    *,
    for_worker: bool = False,
) -> Merged:
    """Apply what `commit` changes in its first parent onto `tip`, which need not descend from that parent.

    Args:
        stop: ends a package manager that is writing a lock file.
        for_worker: a worker goes on from the result, so what would need a gate is left for it to resolve.
    """
    root = context.root
    tree, conflicts = commits.merge_trees(root, commits.with_parent(root, tip, f"{commit}^"), commit)
    if not conflicts:
        return Merged(tree, [], [])
    files: dict[str, str] = {}
    locks: dict[str, Sides] = {}
    needs_gate = []
    for path, conflict in conflicts.items():
        # Projects often tell git that a lock file is binary, so that it does not merge it.
        kinds = {"contents", "binary"} if is_lock_file(path) else {"contents"}
        if not conflict.kinds <= kinds or not (sides := _sides(root, conflict)):
            continue
        if not sides.base and _was_renamed(root, path, tip, commit):  # Git calls that an addition too.
            continue
        if is_lock_file(path):
            locks[path] = sides
        elif (resolution := merge_text(path, sides)) and not (for_worker and resolution.needs_gate):
            files[path] = resolution.text
            needs_gate += [path] if resolution.needs_gate else []
    if locks and (for_worker or len(files) + len(locks) == len(conflicts)):
        files |= _lock_files(context, tip, _with_texts(root, tree, files), locks, stop or threading.Event())
    left = [path for path in conflicts if path not in files]
    return Merged(_with_texts(root, tree, files), left, sorted(files), tuple(needs_gate))


def _was_renamed(root: Path, path: str, tip: str, commit: str) -> bool:
    renames = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-only", f"{commit}^")
    return any(path in git(root, *renames, side).split("\0") for side in (tip, commit))


def _with_texts(root: Path, tree: str, texts: dict[str, str]) -> str:
    files = {path: os.fsencode(text) for path, text in texts.items()}
    return commits.with_files(root, tree, files) if files else tree


def _lock_files(
    context: RunContext, tip: str, tree: str, locks: dict[str, Sides], stop: threading.Event
) -> dict[str, str]:
    tree = _with_texts(context.root, tree, {path: sides.ours for path, sides in locks.items()})
    commit = commits.commit_tree(context.root, tree, [tip], "Merged manifests\n", commits.scratch_identity())
    texts = {path: merge_lock_file(context, path, sides, commit, stop) for path, sides in locks.items()}
    return {path: text for path, text in texts.items() if text is not None}


def _sides(root: Path, conflict: commits.Conflict) -> Sides | None:
    """None if a side has deleted the file, is too large, or only points to a file in Git LFS."""
    if not {_OURS, _THEIRS} <= conflict.blobs.keys():
        return None
    contents = {"": b""}
    for blob in read_objects(git_in(root), conflict.blobs.values()):
        contents[blob.id] = b""
        for chunk in blob.chunks:
            contents[blob.id] += chunk
            if len(contents[blob.id]) > MAX_TEXT_BYTES or chunk.startswith(b"version https://git-lfs"):
                return None
    return Sides(*(os.fsdecode(contents[conflict.blobs.get(stage, "")]) for stage in (_BASE, _OURS, _THEIRS)))
