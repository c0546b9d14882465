"""Closing the cells whose code has landed, and reopening those whose branch is gone. It uses no network.

While no cell is in review this is one query, and while no branch has moved it is one call of git. After that,
only the commits that are new since the last look are read.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

from hive.cells.landing.history import History, branches_with, present
from hive.cells.landing.review import CodeInReview, cells_in_review, close_landed, reopen
from hive.errors import Refusal
from hive.git import git, try_git
from hive.journal import log
from hive.journal.operation import from_json, to_json
from hive.journal.remotes import sync_remotes
from hive.repo import Repo
from hive.session import Session

_TRUNKS = ("main", "master")
Runs = dict[str, dict[str, CodeInReview]]  # the cells of each run, by its head


def notice_landings(session: Session) -> None:
    try:
        _notice(session)
    except Refusal as refusal:
        if refusal.code != "git":  # as when a partial clone is offline; the next call looks again
            raise


def _notice(session: Session) -> None:
    store, repo = session.store, session.store.repo
    reviews = {
        cell["id"]: review for cell in cells_in_review(store) if (review := CodeInReview.of(cell)).head
    }
    if not reviews:
        return
    refs = _refs(repo, reviews)
    seen = from_json(log.fact(store.db, "landings") or "{}")
    now = {"refs": refs, "heads": {id: review.head for id, review in reviews.items()}}
    if now.items() <= seen.items():
        return
    by_target: defaultdict[str, Runs] = defaultdict(lambda: defaultdict(dict))
    known = present(repo.root, {review.base for review in reviews.values()})
    for id, review in reviews.items():
        if review.base in known:
            by_target[review.onto][review.head][id] = review
    tips = {onto: _targets(repo, refs, onto) for onto in by_target}
    for onto, runs in by_target.items():
        _close_landed(session, runs, tips[onto], seen, seen.get("tips", {}).get(onto, []))
    _reopen_abandoned(session, set(seen.get("refs", ())) - set(refs))
    searched = [id for runs in by_target.values() for cells in runs.values() for id in cells]
    looked = {"searched": searched, "tips": {onto: list(each) for onto, each in tips.items()}}
    with store.transaction():
        log.set_facts(store.db, landings=to_json(now | looked))


def _refs(repo: Repo, reviews: dict[str, CodeInReview]) -> dict[str, str]:
    names = {*_TRUNKS, "HEAD", *(review.onto for review in reviews.values() if review.onto.isprintable())}
    patterns = [f"refs/{folder}/{name}" for name in names if name for folder in ("heads", "remotes/*")]
    listed = git(
        repo.root, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/swarm", *patterns
    )
    return dict(line.split(" ") for line in listed.encode(errors="replace").decode().splitlines())


def _targets(repo: Repo, refs: dict[str, str], onto: str) -> dict[str, str]:
    """The branches on which code counts as landed, by their tips. A contributor's fork is not among them."""
    remotes = {"upstream", sync_remotes(repo).fetch, repo.setting(f"branch.{onto or 'main'}.remote")}
    names = [name for name in (onto, *_TRUNKS) if name]
    wanted = {f"refs/heads/{name}": name for name in names}
    for remote in sorted(remotes):
        wanted |= {f"refs/remotes/{remote}/{name}": f"{remote}/{name}" for name in (*names, "HEAD")}
    return {refs[ref]: name for ref, name in reversed(wanted.items()) if ref in refs}


def _close_landed(
    session: Session, runs: Runs, tips: dict[str, str], seen: dict[str, Any], old_tips: list[str]
) -> None:
    root, searched = session.store.repo.root, set(seen.get("searched", ()))
    old: list[dict[str, CodeInReview]] = []
    new: list[dict[str, CodeInReview]] = []
    for head, cells in runs.items():
        was_searched = all(id in searched and seen["heads"].get(id) == head for id in cells)
        (old if was_searched else new).append(cells)
    for group, known in ((old, old_tips), (new, _common_base(root, new))):
        for tip in [tip for tip in tips if group and tip not in known]:
            history = History(root, tip, known)
            for cells in group:
                if landed := history.find(cells):
                    close_landed(session, landed, tips[tip])


def _common_base(root: Path, runs: list[dict[str, CodeInReview]]) -> list[str]:
    bases = {review.base for cells in runs for review in cells.values()}
    return try_git(root, "merge-base", "--octopus", *bases).stdout.split() if len(bases) > 1 else list(bases)


def _reopen_abandoned(session: Session, deleted: set[str]) -> None:
    """Work is given up when its branch is deleted here, unless a pull request or another branch has it."""
    for cell in cells_in_review(session.store) if deleted else ():
        review = CodeInReview.of(cell)
        is_deleted = f"refs/heads/{review.branch}" in deleted and review.head and not review.pull_request
        if is_deleted and not branches_with(session.store.repo.root, review.head):
            reason = f"{review.branch} was deleted at {review.head[:10]}, and its code has not landed."
            reopen(session, cell["id"], reason)
