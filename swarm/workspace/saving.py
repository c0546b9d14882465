"""Turning what a worktree holds into a commit, so that none of it is lost."""

import os
import shutil
from pathlib import Path

from hive.git import git
from swarm.workspace import dependencies
from swarm.workspace.commits import commit_tree
from swarm.workspace.site import Site
from swarm.workspace.worktree import Worktree


def save(worktree: Worktree, ref: str, message: str = "Work in progress\n") -> tuple[str, str]:
    """Commit all that is in it on its base, and keep that and the worker's own commits under `ref`.

    Returns the ref and the commit: those of the last save, if nothing has changed since.
    """
    site, base = worktree.site, worktree.base
    # No hook will run here, and its worker has left git's own state alone.
    is_plain = not site.hooks and worktree.index_stamp() == worktree.notes.get("index")
    worktree.take_back()
    left = [f":(exclude,literal){path}" for path in _untouched(worktree)]
    added = worktree.try_git("add", "-A", "--ignore-errors", "--", *left)
    _unstage_copies(worktree)
    tree, head = worktree.git("write-tree"), worktree.head()
    whole = not (
        added.returncode or "embedded git repository" in added.stderr or _submodules_differ(worktree)
    )
    if whole and (last := worktree.notes.get("saved")) and last[:2] == [tree, head]:
        return last[2], last[3]
    commit = kept = commit_tree(site.root, tree, [base], message, site.identity)
    if head and head != base:
        kept = commit_tree(site.root, tree, [commit, head], message, site.identity)
    git(site.root, "update-ref", ref, kept, env=site.identity)
    if not whole:
        _keep_copy(worktree.path, unsaved_copy(site, ref))
    worktree.note(saved=[tree, head, ref, commit], index=worktree.index_stamp(), as_saved=whole and is_plain)
    return ref, commit


def unsaved_copy(site: Site, ref: str) -> Path:
    """Where `save` puts the whole folder when it holds what a commit cannot."""
    return site.logs / "unsaved" / "-".join(ref.split("/")[-2:])


def _untouched(worktree: Worktree) -> list[str]:
    """Files that only look changed, since they were committed against their line-end or filter rule."""
    if not (worktree.path / ".gitattributes").exists():
        return []
    words = worktree.git("diff-files", "-z", "--diff-filter=M").split("\0")
    blobs = {
        path: said.split()[2]
        for said, path in zip(words[::2], words[1::2], strict=False)
        if said.startswith((":100644 100644", ":100755 100755")) and path.isprintable() and path[0] != '"'
    }
    found = worktree.try_git("hash-object", "--no-filters", "--stdin-paths", stdin="\n".join(blobs)).stdout
    return [path for path, blob in zip(blobs, found.split(), strict=False) if blob == blobs[path]]


def _unstage_copies(worktree: Worktree) -> None:
    """The user's `.env` stays out even if a worker drops its ignore rule. Only a `!` rule lets it in."""
    if not (copied := worktree.notes.get("copied")):
        return
    ask = ("check-ignore", "-z", "-v", "--no-index", "--stdin")
    words = worktree.try_git(*ask, stdin="\0".join(copied)).stdout.split("\0")
    wanted = {name for rule, name in zip(words[2::4], words[3::4], strict=True) if rule.startswith("!")}
    if private := [f":(literal){name}" for name in copied if name not in wanted]:
        worktree.git("rm", "-rfq", "--cached", "--ignore-unmatch", "--", *private)


def _submodules_differ(worktree: Worktree) -> bool:
    """Whether one has edits, or commits that exist nowhere else."""
    folders = (worktree.path / path for path in dependencies.submodules(worktree.path))
    present = (folder for folder in folders if (folder / ".git").exists())
    return any(git(folder, "status", "--porcelain") or _has_own_commits(folder) for folder in present)


def _has_own_commits(submodule: Path) -> bool:
    head = git(submodule, "rev-parse", "HEAD")
    is_local = (submodule / ".git" / "objects" / head[:2] / head[2:]).exists()
    return is_local and not git(submodule, "branch", "-r", "--contains", head)


def _keep_copy(folder: Path, copy: Path) -> None:
    def readable_files(source: str, target: str) -> None:
        if os.path.isfile(source) and os.access(source, os.R_OK):
            shutil.copy2(source, target)

    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy, symlinks=True, copy_function=readable_files)
