"""One cell's work, picked out of a checkout that several subagents share. The checkout is only read."""

import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from hive.git import git, try_git
from hive.store import Store
from mail.paths import Paths
from mail.reservations.holds import near
from mail.tools import holds_of
from swarm.hosted.work import Work
from swarm.workspace import commits
from swarm.workspace.site import Site

ACCEPTED = "refs/worktree/swarm-accepted"  # the last snapshot of this checkout that passed, on its HEAD


class Snapshot(NamedTuple):
    before: str  # without the cell's work
    after: str
    changes: dict[str, str]  # path -> A, M, D or T
    strays: list[str]  # changed, but neither the cell's nor anyone else's


def take_snapshot(store: Store, site: Site, cell: dict[str, Any], work: Work) -> Snapshot:
    """The checkout as it is, but for the half-done edits in files that other agents hold."""
    root, paths = site.root, Paths(store.repo)
    head = commits.resolve(root, "HEAD")

    def commit(tree: str) -> str:
        return commits.commit_tree(root, tree, filter(None, [head]), f"Work on {cell['id']}\n", site.identity)

    def among(changed: dict[str, str], patterns: list[str]) -> list[str]:
        return [path for path in changed if any(paths.covers(pattern, path) for pattern in patterns)]

    accepted = commits.resolve(root, ACCEPTED)
    current = accepted and commits.resolve(root, f"{accepted}^") == head
    settled = accepted if accepted and current else head or commits.empty_commit(root, site.identity)
    checkout = tree_of_checkout(site)
    edits = commits.changed_files(root, settled, checkout)
    theirs = [hold.pattern for hold in near(store, "") if hold.exclusive and hold.agent != cell["assignee"]]
    others = set(among(edits, theirs))
    after = commit(commits.graft(root, settled, checkout, edits.keys() - others))

    # Its worker may have committed as it went.
    began = _head_at_claim(root, cell, work) or head
    start = began if began and began != head else settled
    changed = {
        path: how for path, how in commits.changed_files(root, start, after).items() if path not in others
    }
    named = [*cell["files"], *holds_of(store, cell["assignee"] or "")]
    own = (
        among(changed, list(map(paths.normalise, [*named, *work.files]))) if cell["files"] else list(changed)
    )
    before = commit(commits.graft(root, after, start, own))
    return Snapshot(before, after, {path: changed[path] for path in own}, sorted(changed.keys() - set(own)))


def _head_at_claim(root: Path, cell: dict[str, Any], work: Work) -> str | None:
    if work.base:
        return commits.resolve(root, work.base)
    claimed = datetime.fromisoformat(cell["updated_at"]).timestamp()
    return try_git(root, "rev-list", "-1", f"--before=@{int(claimed)}", "HEAD").stdout.strip() or None


def tree_of_checkout(site: Site) -> str:
    index = Path(git(site.root, "rev-parse", "--path-format=absolute", "--git-path", "index"))
    with tempfile.TemporaryDirectory() as folder:
        copy = {"GIT_INDEX_FILE": f"{folder}/index"}
        if index.exists():  # its timestamps save reading every file
            shutil.copy2(index, copy["GIT_INDEX_FILE"])
        git(site.root, "-c", f"core.excludesFile={site.excludes}", "add", "-A", env=copy)
        return git(site.root, "write-tree", env=copy)
