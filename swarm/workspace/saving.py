"""Turning what a workspace holds into a commit in the user's repository, so that none of it is lost."""

import os
import shutil
import stat
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hive.errors import Refusal
from hive.git import git
from hive.secrets import Secrets
from swarm.workspace import commits
from swarm.workspace.context import RunContext
from swarm.workspace.leaks import large_files_with_secrets, secrets_added, without_secrets
from swarm.workspace.packs import revision_lines
from swarm.workspace.staging import stage
from swarm.workspace.workspace import Workspace

MAX_IGNORED_BYTES = 20_000_000


@dataclass
class Saved:
    ref: str
    commit: str  # all of the work, as one commit on its base
    conflicts: list[str] = field(default_factory=list)  # met in moving the work from another branch
    secrets: dict[str, str] = field(default_factory=dict)  # path -> which secret was masked in it
    left_out: list[str] = field(default_factory=list)  # ignored files that look like the worker's own work
    copy: Path | None = None  # where the parts are that a commit cannot hold


def save(workspace: Workspace, name: object, message: str = "Work in progress\n") -> Saved | None:
    """Commit the subtask's work on its base, and keep that and the worker's own commits under a ref.

    Gives the last save if nothing has changed since, and None if the workspace holds no work.
    """
    if not workspace.cell or workspace.was_deleted:
        return None
    ref = commits.saved_ref(workspace.context.run, workspace.cell, name)
    with workspace.scanning():
        staged = stage(workspace, workspace.notes.get("named", ()))
    _keep_ignored(workspace, staged.left_out)
    head, tips = _workers_commits(workspace)
    last = workspace.notes.get("saved")
    if last and last[:2] == [staged.tree, tips] and not staged.unsaveable:
        return Saved(last[2], last[3], left_out=staged.left_out)

    start = _starting_point(workspace, head)
    saved = keep(workspace, ref, staged.tree, message, tips, start)
    if start != workspace.base:
        _move_onto_base(workspace, saved, start, message)
    saved.left_out = staged.left_out
    if staged.unsaveable:
        saved.copy = workspace.context.logs / "unsaved" / "-".join(ref.split("/")[-2:])
        _keep_copy(workspace, staged.unsaveable, saved.copy)
    workspace.note(saved=[staged.tree, tips, saved.ref, saved.commit])
    return saved


def keep(
    workspace: Workspace, ref: str, tree: str, message: str, tips: Sequence[str] = (), base: str | None = None
) -> Saved:
    """Put a tree from the workspace into the user's repository. No secret goes with it."""
    repository, context, base = workspace.repository, workspace.context, base or workspace.base
    known = list(dict.fromkeys([base, workspace.base, *(context.git.refs.values() if tips else ())]))
    withheld = large_files_with_secrets(repository.new_large_files(), context.secrets)
    sought = Secrets({**context.secrets.values, **withheld}) if withheld else context.secrets
    if secrets := secrets_added(repository.start, base, [tree], sought):
        tree = without_secrets(repository.start, base, tree, sought)
        workspace.holds_secrets.touch()
    if tips and (
        secrets_added(repository.start, known, tips, sought) or _hold_local_files(workspace, tips, known)
    ):
        tips = ()  # their files are in the tree, and only their history is given up
        workspace.holds_secrets.touch()

    def commit_on(*parents: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return repository.on_objects("commit-tree", *options, tree, stdin=context.secrets.mask(message))

    commit = commit_on(base)
    kept = commit_on(commit, *tips) if tips else commit
    repository.hand_over(kept, known, withheld)
    git(context.root, "update-ref", ref, kept, env=context.identity)
    return Saved(ref, commit, secrets=secrets)


def _workers_commits(workspace: Workspace) -> tuple[str, list[str]]:
    """Where the worker's HEAD is, and the commits of its own that its HEAD, branches and stash are at."""
    git_dir, context = workspace.path / ".git", workspace.context
    with suppress(OSError):  # most workers leave git alone, which needs no process to see
        if (
            (git_dir / "HEAD").read_text() == f"ref: {context.branch}\n"
            and (git_dir / context.branch).read_text() == f"{workspace.base}\n"
            and not (git_dir / "logs").exists()
        ):
            return workspace.base, []
    try:
        # With no alternates, its `.git` is not the one that we made, and says nothing about the base.
        if not (git_dir / "objects" / "info" / "alternates").exists():
            return workspace.base, []
        head, *tips = workspace.repository.in_workers(
            "rev-parse", "HEAD", "--branches", "--glob=refs/stas[h]"
        ).split()
    except Refusal:  # it is broken, or on a branch that has no commit
        return workspace.base, []
    return head, sorted({head, *tips} - {workspace.base, *context.git.refs.values()})


def _starting_point(workspace: Workspace, head: str) -> str:
    """The commit of the user's that the worker's files go back to: the base, unless it went elsewhere."""
    if head == workspace.base:
        return head
    repository, base = workspace.repository, workspace.base
    if not repository.on_objects("rev-list", "-1", base, f"^{head}"):  # it has built on the base
        return base
    history = revision_lines([head], [base, *workspace.context.git.refs.values()])
    own = repository.on_objects("rev-list", "--boundary", "--stdin", stdin=history).split()
    return next((line[1:] for line in own if line.startswith("-")), base) if own else head


def _move_onto_base(workspace: Workspace, saved: Saved, start: str, message: str) -> None:
    """Keep what the worker changed on the other branch, and not all in which that differs from the base."""
    context, base = workspace.context, workspace.base
    ours = commits.with_parent(context.root, base, start)
    tree, conflicts = commits.merge_trees(context.root, ours, saved.commit)
    saved.conflicts = list(conflicts)
    message = context.secrets.mask(message)
    saved.commit = commits.commit_tree(context.root, tree, [base], message, context.identity)
    kept = commits.commit_tree(context.root, tree, [saved.commit, saved.ref], message, context.identity)
    git(context.root, "update-ref", saved.ref, kept, env=context.identity)
    workspace.show(base, tree)


def _hold_local_files(workspace: Workspace, tips: Sequence[str], known: list[str]) -> bool:
    if not (names := workspace.context.local_files):
        return False
    asked = revision_lines(tips, known) + "\n".join(["--", *(f":(literal){name}" for name in names)])
    return bool(workspace.repository.on_objects("rev-list", "-1", "--full-history", "--stdin", stdin=asked))


def _keep_copy(workspace: Workspace, paths: list[str], copy: Path) -> None:
    masked = partial(_copy_masked, workspace)
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir(parents=True)
    for path in paths:
        if (workspace.path / path).is_dir():
            shutil.copytree(workspace.path / path, copy / path, symlinks=True, copy_function=masked)
        else:
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            masked(str(workspace.path / path), str(copy / path))


def ignored_copy(context: RunContext, cell: str) -> Path:
    return context.logs / "ignored" / commits.saved_ref(context.run, cell, "").split("/")[-2]


def _keep_ignored(workspace: Workspace, paths: list[str]) -> None:
    """The workspace's next use deletes them. The smallest come first, as they are likeliest to be source."""
    tree, copy = workspace.path, ignored_copy(workspace.context, workspace.cell or "")
    places = (tree / path for path in paths)
    found = (each for place in places if not place.is_symlink() for each in (place, *place.rglob("*")))
    sizes = {each: each.stat().st_size for each in found if each.is_file() and not each.is_symlink()}
    room = MAX_IGNORED_BYTES
    for file in sorted(sizes, key=sizes.__getitem__):
        if (room := room - max(sizes[file], 4096)) < 0:
            return
        target = copy / file.relative_to(tree)
        with suppress(OSError):  # An earlier attempt had a file where this one has a folder.
            target.parent.mkdir(parents=True, exist_ok=True)
            _copy_masked(workspace, str(file), str(target))


def _copy_masked(workspace: Workspace, source: str, target: str) -> None:
    if os.path.isfile(source) and not os.access(source, os.R_OK):
        with suppress(PermissionError):  # it is another user's, such as a container's
            os.chmod(source, os.stat(source).st_mode | stat.S_IRUSR)
    if os.path.isfile(source) and os.access(source, os.R_OK):
        Path(target).write_bytes(workspace.context.secrets.mask_bytes(Path(source).read_bytes()))
        shutil.copymode(source, target)


def put_away(context: RunContext, keep: Collection[int | None]) -> None:
    """Give back the workspaces that no unfinished task needs, saving any work in them first."""

    def give_back(workspace: Workspace) -> None:
        save(workspace, f"workspace-{workspace.number}-{int(time.time())}-left")
        workspace.give_back()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(give_back, [each for each in Workspace.all_of(context) if each.number not in keep]))
