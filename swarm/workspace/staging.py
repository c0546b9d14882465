"""Bringing the private index up to date with the files in a workspace."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hive.errors import Refusal
from swarm.environments.files import remove
from swarm.workspace.letter_case import Spellings
from swarm.workspace.submodules import has_own_commits
from swarm.workspace.workspace import Workspace

# What tools leave behind. Nobody needs telling that git ignores it, and naming its folder does not land it.
_TOOL_OUTPUT = re.compile(
    r"(^|/)(__pycache__|node_modules|\.?venv|\.DS_Store|\.\w+_cache|\.cache|[^/]*\.egg-info)(/|$)|\.(py[co]|log)$"
)
_BUILD_OUTPUT = re.compile(
    r"(^|/)(htmlcov|\.(next|nuxt|svelte-kit|turbo|tox|nox|gradle|hypothesis|nyc_output|dart_tool))/$"
    r"|(^|/)\.coverage[^/]*$|\.(o|so|class|tsbuildinfo|lock)$|-lock\.\w+$"
)
# Source has these names too, so they count as output only where the person's checkout has the same folder.
_OUTPUT_FOLDER = re.compile(r"(^|/)(dist|build|out|target|bin|obj|coverage|tmp)/$")


@dataclass
class Staged:
    tree: str = ""
    left_out: list[str] = field(default_factory=list)  # ignored, though they look like the worker's own work
    unsaveable: list[str] = field(default_factory=list)  # what no commit of this repository can hold


@dataclass
class _Status:
    changed: dict[str, str] = field(default_factory=dict)  # path -> its blob in the index, if only edited
    deleted: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)  # untracked folders that have a `.git`
    submodules: dict[str, bool] = field(default_factory=dict)  # path -> whether it has uncommitted edits


def stage(workspace: Workspace, named: Sequence[str]) -> Staged:
    """Stage all that git does not ignore, and the ignored files that the subtask has `named`."""
    repository, staged = workspace.repository, Staged()
    repository.unlock()
    status = _status_without_nested_repositories(workspace)
    if workspace.context.git.ignores_case:
        _correct_for_letter_case(workspace, status)
    paths = [*status.changed.keys() - _untouched(workspace, status.changed), *status.nested]
    for path, has_edits in status.submodules.items():
        if has_edits or has_own_commits(repository, workspace.path / path):
            staged.unsaveable.append(path)
        else:
            paths.append(path)
    delivered = _named_though_ignored(workspace, named, status.ignored)
    paths += delivered
    staged.unsaveable += [path for path in paths if _is_unreadable(workspace.path / path)]
    packages = workspace.packages.kept()
    staged.left_out = [
        path
        for path in status.ignored
        if not (
            _TOOL_OUTPUT.search(path)
            or _BUILD_OUTPUT.search(path)
            or (_OUTPUT_FOLDER.search(path) and (workspace.context.checkout / path).is_dir())
            or _is_within(path, packages)
        )
        and not any(_is_within(each, [path]) for each in delivered)
        and _is_new(workspace, path)
    ]

    if deleted := set(status.deleted) - _left_out_by_sparse_checkout(workspace):
        repository.on_tree("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(deleted))
    if paths := [path for path in paths if path not in staged.unsaveable]:
        repository.on_tree(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_listed(paths)
        )
    staged.tree = repository.on_tree("write-tree")
    return staged


def _status_without_nested_repositories(workspace: Workspace) -> _Status:
    """Project generators run `git init` in their new folder. Its files are the work, so its `.git` goes."""
    seen: set[str] = set()
    while True:  # Git does not look into a repository, so each round finds one more level.
        status = _status(workspace)
        declared = _declared_submodules(workspace) if status.nested else set()
        if not (generated := set(status.nested) - declared - seen):
            return status
        seen |= generated
        for folder in generated:
            remove(workspace.path / folder / ".git")


def _status(workspace: Workspace) -> _Status:
    """One scan finds edits, new files and ignored ones. See "Porcelain Format Version 2" in git-status(1)."""
    options = (
        "--porcelain=v2",
        "-z",
        "-uall",
        "--ignored=matching",
        "--no-renames",
        "--ignore-submodules=none",
    )
    # Git compares files as new as its index by content. Only if that is all of them is the result worth
    # writing the index for, which staging is about to do again.
    command = ("status",) if workspace.is_new else ("--no-optional-locks", "status")
    status = _Status()
    for entry in workspace.repository.on_tree(*command, *options).split("\0"):
        kind, path = entry[:1], entry[2:]
        if kind == "!":
            status.ignored.append(path)
        elif kind == "?" and path.endswith("/"):
            status.nested.append(path.rstrip("/"))
        elif kind == "?":
            status.changed[path] = ""
        elif kind == "1":
            state, submodule, _, mode, new_mode, _, blob, path = path.split(" ", 7)
            if state[1] == "D":
                status.deleted.append(path)
            elif state[1] != "." and new_mode == "160000":
                status.submodules[path] = submodule[2:] != ".."
            elif state[1] != ".":
                status.changed[path] = blob if mode == new_mode != "120000" else ""
    return status


def _correct_for_letter_case(workspace: Workspace, status: _Status) -> None:
    spellings = Spellings(workspace.repository)
    renamed, overwritten = spellings.renamed(), spellings.overwritten()
    status.deleted = [path for path in (*status.deleted, *renamed) if path not in overwritten]
    for path in (*overwritten, *renamed):
        status.changed.pop(path, None)
    status.changed |= {path: "" for path in renamed.values() if os.path.lexists(workspace.path / path)}


def _declared_submodules(workspace: Workspace) -> set[str]:
    with suppress(Refusal):  # there is no such file, or no such key
        said = workspace.repository.on_tree("config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")
        return {entry.partition("\n")[2] for entry in said.split("\0")}
    return set()


def _untouched(workspace: Workspace, changed: dict[str, str]) -> set[str]:
    """Files that only look changed, since they were committed against their line-end or filter rule."""
    return {path for path, blob in changed.items() if blob and _has_bytes_of(workspace.path / path, blob)}


def _has_bytes_of(path: Path, blob: str) -> bool:
    """As `git hash-object --no-filters` would say, which costs a process."""
    try:
        digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % path.stat().st_size)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == blob
    except OSError:
        return False


def _left_out_by_sparse_checkout(workspace: Workspace) -> set[str]:
    """A worker that makes its checkout sparse has not deleted the rest."""
    if not (workspace.path / ".git" / "info" / "sparse-checkout").exists():
        return set()
    listed = workspace.repository.in_workers("ls-files", "-z", "-t").split("\0")
    return {entry[2:] for entry in listed if entry.startswith("S ")}


def _named_though_ignored(workspace: Workspace, named: Sequence[str], ignored: list[str]) -> list[str]:
    """`src/lib/a.py` and `src/lib/**` name what is in an ignored `src/lib`. `src/**` does not."""
    never = [*workspace.context.local_files, *workspace.packages.kept()]
    wanted = [pattern for pattern in named if _is_within(_fixed_part(pattern), ignored)]
    if not wanted:
        return []
    found = workspace.repository.on_tree("ls-files", "-z", "--others", "--", *_pathspecs(wanted)).split("\0")
    return [
        path
        for path in found
        if path and not path.endswith("/") and not _is_within(path, never)
        if path in named or not _TOOL_OUTPUT.search(path)
    ]


def _fixed_part(pattern: str) -> str:
    return re.sub(r"(?:^|/)[^/*?{]*+[*?{].*", "", pattern)


def _pathspecs(patterns: list[str]) -> Iterator[str]:
    for pattern in patterns:
        if _fixed_part(pattern) == pattern:
            yield f":(literal){pattern}"
        elif "{" in pattern:  # git knows no braces, and the scope check follows
            yield f":(literal){_fixed_part(pattern)}"
        else:
            yield ":(glob)" + pattern.replace("[", "\\[")


def _is_within(path: str, places: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{place.rstrip('/')}/") for place in places)


def _is_new(workspace: Workspace, path: str) -> bool:
    return bool((workspace.path / path).lstat().st_ctime_ns > workspace.notes["began"])


def _is_unreadable(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and not os.access(path, os.R_OK)


def _listed(paths: Sequence[str] | set[str]) -> str:
    return "".join(f"{path}\0" for path in paths)
