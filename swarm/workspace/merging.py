"""Applying one change onto another commit, and resolving the conflicts that need no judgement."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal
from hive.git import try_git
from swarm.workspace import commits
from swarm.workspace.context import RunContext
from swarm.workspace.objects import MAX_TEXT_BYTES, git_in, read_objects

# With these, the same merge always makes the same objects.
_FIXED_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Hiveswarm"), ("EMAIL", "hiveswarm@localhost"), ("DATE", "@1 +0000"))
}
_BASE, _OURS, _THEIRS = "123"


class Merged(NamedTuple):
    tree: str  # with git's markers where it conflicts
    conflicts: list[str]
    resolved: list[str]  # the paths that merged, but not by git alone


class _Conflict(NamedTuple):
    blobs: dict[str, str]  # by stage, for the sides on which it is a regular file
    kinds: set[str]  # as git names them


def merge_change(context: RunContext, tip: str, commit: str) -> Merged:
    """Apply what `commit` changes in its first parent onto `tip`, which need not descend from that parent."""
    root = context.root
    tree, conflicts = _by_git(root, tip, commit)
    if not conflicts:
        return Merged(tree, [], [])
    from swarm.workspace.resolving.text import merge_text

    files: dict[str, bytes | None] = {}
    for path, conflict in conflicts.items():
        texts = _texts(root, conflict) if conflict.kinds == {"contents"} else None
        if texts and (merged := merge_text(path, *texts)) is not None:
            files[path] = os.fsencode(merged)
    if files:
        tree = commits.with_files(root, tree, files)
    return Merged(tree, [path for path in conflicts if path not in files], sorted(files))


def _by_git(root: Path, tip: str, commit: str) -> tuple[str, dict[str, _Conflict]]:
    # Git before 2.40 cannot be given the base of a merge, so the tip's tree is put on the commit's parent.
    ours = commits.commit_tree(root, f"{tip}^{{tree}}", [f"{commit}^"], "Merged work\n", _FIXED_AUTHOR)
    done = try_git(root, "merge-tree", "--write-tree", "-z", ours, commit)
    words = iter(done.stdout.split("\0"))
    if not (tree := next(words)):
        raise Refusal("git", f"Could not merge {commit[:10]} into {tip[:10]}: {done.stderr.strip()}")
    conflicts: dict[str, _Conflict] = defaultdict(lambda: _Conflict({}, set()))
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
    return tree, dict(conflicts) or {".": _Conflict({}, set())}


def _texts(root: Path, conflict: _Conflict) -> list[str] | None:
    """The base, ours and theirs, unless one is too large or stands for a large file."""
    if not {_OURS, _THEIRS} <= conflict.blobs.keys():
        return None
    contents = {"": b""}
    for blob in read_objects(git_in(root), conflict.blobs.values()):
        contents[blob.id] = b""
        for chunk in blob.chunks:
            contents[blob.id] += chunk
            if len(contents[blob.id]) > MAX_TEXT_BYTES or chunk.startswith(b"version https://git-lfs"):
                return None
    return [os.fsdecode(contents[conflict.blobs.get(stage, "")]) for stage in (_BASE, _OURS, _THEIRS)]
