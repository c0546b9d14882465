"""Commits and merges made from objects alone, with no checkout."""

import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal
from hive.git import git, try_git

_MARKER = re.compile(r"(<{7}|>{7})( |$)")
_PATHS_PER_CALL = 500


def work_refs(run: str) -> str:
    """The prefix of all that a run has saved."""
    return f"refs/swarm-work/{run}/"


def resolve(root: Path, name: str) -> str | None:
    return try_git(root, "rev-parse", "-q", "--verify", f"{name}^{{commit}}").stdout.strip() or None


def is_ancestor(root: Path, older: str, newer: str) -> bool:
    return try_git(root, "merge-base", "--is-ancestor", older, newer).returncode == 0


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
    return git(root, "commit-tree", *options, *["-S"] * sign, tree, stdin=message, env=identity)


def empty_commit(root: Path, identity: Mapping[str, str]) -> str:
    """Something to start from in a repository with no commit."""
    return commit_tree(root, git(root, "mktree"), [], "Start the project\n", identity)


def merge_trees(root: Path, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, with markers where it conflicts, and the paths that do."""
    done = try_git(root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    tree, *conflicts = done.stdout.rstrip("\0").split("\0")
    if not tree:
        raise Refusal("git", f"Could not merge {theirs[:10]} into {ours[:10]}: {done.stderr.strip()}")
    # Some conflicts, such as a folder renamed two ways, name no file.
    return tree, list(dict.fromkeys(conflicts)) or ["."] * done.returncode


def changed_files(root: Path, old: str, new: str) -> dict[str, str]:
    """Path -> A, M, D or T. A rename is both of its paths."""
    words = git(root, "diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new).split("\0")
    return dict(zip(words[1::2], words[::2], strict=False))


def new_contents(root: Path, old: str, new: str) -> dict[str, str]:
    """Path -> mode and object id, where `new` differs from `old`. A deleted file has zeros."""
    words = git(root, "diff-tree", "-r", "-z", "--no-renames", old, new).split("\0")
    return {path: " ".join(said.split()[1:4:2]) for said, path in zip(words[::2], words[1::2], strict=False)}


class Hunk(NamedTuple):
    removed: list[str]
    added: list[str]


def hunks(root: Path, old: str, new: str, paths: Sequence[str]) -> dict[str, list[Hunk]]:
    found = {}
    diff = (
        "--literal-pathspecs",
        "diff-tree",
        "-r",
        "-z",
        "--raw",
        "-U0",
        "--text",  # lock files are often marked `-diff`, and still get conflict markers
        "--no-renames",
        "--diff-filter=AMD",
    )
    for start in range(0, len(paths), _PATHS_PER_CALL):
        said = git(root, *diff, old, new, "--", *paths[start : start + _PATHS_PER_CALL])
        listed, _, patch = said.partition("\0\0")
        for path, part in zip(listed.split("\0")[1::2], patch.split("\ndiff --git "), strict=False):
            found[path] = [
                Hunk(*([line[1:] for line in text.split("\n") if line.startswith(sign)] for sign in "-+"))
                for text in part.split("\n@@")[1:]
            ]
    return found


def with_markers(root: Path, old: str, new: str, paths: Sequence[str]) -> list[str]:
    """Those of the paths to which the change adds conflict markers."""
    return [
        path
        for path, parts in hunks(root, old, new, paths).items()
        if any(_MARKER.match(line.rstrip()) for part in parts for line in part.added)
    ]


def left_unresolved(root: Path, old: str, new: str) -> list[str]:
    """The paths that have gained a marker of `merge_trees`, which labels each side with its commit."""
    ours = "-G^<{7} [0-9a-f]{40}"
    return git(root, "diff-tree", "-r", "-z", "--name-only", "--text", ours, old, new).split("\0")[:-1]


def graft(root: Path, onto: str, source: str, paths: Iterable[str]) -> str:
    """The tree of `onto`, with these paths as `source` has them."""
    contents = new_contents(root, onto, source)
    listed = "".join(f"{contents[path]}\t{path}\0" for path in paths if path in contents)
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        git(root, "read-tree", onto, env=index)
        git(root, "update-index", "-z", "--index-info", stdin=listed, env=index)
        return git(root, "write-tree", env=index)


def patch_for_reading(root: Path, old: str, new: str, most: int = 60_000) -> str:
    patch = git(root, "diff-tree", "-r", "-M", "--stat=110", "-p", old, new)
    cut = f"\n[Cut at {most:,} characters. Read the files for the rest.]"
    return readable(patch if len(patch) <= most else patch[:most] + cut)


def readable(text: str) -> str:
    """Git's output as text that can be stored and sent, even where a path or a file is not UTF-8."""
    return text.encode(errors="replace").decode()
