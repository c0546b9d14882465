"""One cell's work, picked out of a checkout that several subagents share. The checkout is only read."""

from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from hive.git import try_git
from hive.store import Store
from mail.paths import Paths
from mail.reservations.holds import near
from mail.tools import holds_of
from swarm.executors.checkout import read_checkout
from swarm.executors.subagents.progress import (
    Progress,
    abandoned_files,
    cells_at_work,
    progress_where,
    undelivered_files,
)
from swarm.judge.screening import among
from swarm.records.shared_files import shared_by
from swarm.workspace import commits
from swarm.workspace.context import RunContext

ACCEPTED = "refs/worktree/swarm-accepted"  # the last snapshot of this checkout that passed, on its HEAD


class Snapshot(NamedTuple):
    before: str  # without the cell's work
    after: str
    own: dict[str, str]  # path -> content, as `commits.new_contents` gives it
    strays: dict[str, str]  # changed since it began, but neither the cell's nor anyone else's
    trespasses: list[str]  # the strays that its worker must answer for
    leaks: dict[str, str]  # its own files that hold a secret, with where that is from


def take_snapshot(store: Store, context: RunContext, cell: dict[str, Any], progress: Progress) -> Snapshot:
    """The checkout as it is, but for other agents' half-done edits."""
    root, paths = context.root, Paths(store.repo)
    head = commits.resolve(root, "HEAD")
    committed = head or commits.empty_commit(root, context.identity)
    accepted = commits.resolve(root, ACCEPTED)
    settled = accepted if accepted and commits.resolve(root, f"{accepted}^") == head else committed
    began = _head_at_claim(root, cell, progress) or head
    start = began if began and began != head else settled  # its worker may have committed as it went
    found = (
        progress.found
        if progress.found and not try_git(root, "cat-file", "-e", progress.found).returncode
        else None
    )

    checkout, withheld = read_checkout(store.repo)
    edits, changed, recent, uncommitted = (
        commits.new_contents(root, old, checkout) for old in (settled, start, found or start, committed)
    )
    rivals = [each for each in cells_at_work(store) if each["id"] != cell["id"]]
    mine, theirs = _divide(store, paths, cell, rivals, {*edits, *changed, *recent})
    others_work = progress_where(store, "ended", ">= ?", progress.started or _claimed_at(cell)).values()
    delivered = {each for other in others_work for each in other.delivered.items()}
    loose = {path: now for path, now in recent.items() if path not in theirs and (path, now) not in delivered}
    if not found:
        made = _seconds(cell["created_at"])
        loose = {path: now for path, now in loose.items() if not _is_older(root, Path(path), made)}
    own = {path: now for path, now in changed.items() if path in mine} | ({} if cell["files"] else loose)
    strays = {path: now for path, now in loose.items() if path not in mine and path not in own}

    # Git does not say who wrote a file. What is committed may be the person's, and so may an edit of
    # unknown age. A cell that lists no files may change any.
    has_free_rival = any(not each["files"] for each in rivals)
    admitted = set(among(paths, list(map(paths.normalise, progress.files)), strays))
    suspect = set(uncommitted) if found and not has_free_rival else set()
    if suspect & strays.keys():
        neighbours = undelivered_files(store, cell, progress.started or 0)
        suspect -= set(among(paths, list(map(paths.normalise, neighbours)), strays))
    trespasses = sorted(path for path in strays if path in admitted or path in suspect)
    left_out = theirs | (strays.keys() & uncommitted.keys() if has_free_rival else set())
    # Or the next worker on such a file would be judged only on what it adds to unchecked work.
    left_out |= set(among(paths, list(map(paths.normalise, abandoned_files(store))), edits)) - mine

    def commit(tree: str) -> str:
        return commits.commit_tree(
            root, tree, filter(None, [head]), f"Work on {cell['id']}\n", context.identity
        )

    tree = commits.graft(root, settled, checkout, edits.keys() - left_out)
    after = commit(commits.graft(root, tree, committed, withheld) if withheld else tree)
    before = commit(commits.graft(root, after, start, {*own, *strays} - withheld.keys()))
    leaks = {path: source for path, source in withheld.items() if path in own}
    return Snapshot(before, after, own, strays, trespasses, leaks)


def _divide(
    store: Store, paths: Paths, cell: dict[str, Any], rivals: list[dict[str, Any]], names: set[str]
) -> tuple[set[str], set[str]]:
    """Which files are this cell's, and which are others'. A hold outranks a cell's list, but may lapse."""

    def under(patterns: list[str]) -> set[str]:
        return set(among(paths, patterns, names))

    def scope(of: dict[str, Any]) -> list[str]:
        return [*map(paths.normalise, of["files"]), *shared_by(store, of["id"])]

    worker = cell["assignee"] or ""
    held = under([hold.pattern for hold in near(store, "") if hold.exclusive and hold.agent != worker])
    mine = under([*scope(cell), *holds_of(store, worker)]) - held
    return mine, held | (under([pattern for each in rivals for pattern in scope(each)]) - mine)


def _claimed_at(cell: dict[str, Any]) -> float:
    return _seconds(cell["updated_at"])


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def _is_older(root: Path, path: Path, time: float) -> bool:
    """By change times, which a program cannot set back. Its folders count, since one may have been moved."""
    try:
        return all((root / part).lstat().st_ctime < time for part in (path, *path.parents[:-1]))
    except OSError:
        return False


def _head_at_claim(root: Path, cell: dict[str, Any], progress: Progress) -> str | None:
    if progress.base:
        return commits.resolve(root, progress.base)
    before = f"--before=@{int(_claimed_at(cell))}"
    return try_git(root, "rev-list", "-1", before, "HEAD").stdout.strip() or None
