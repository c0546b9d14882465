"""Choosing the commit that a cell's run starts from, so that it holds all that the cell depends on."""

from collections.abc import Iterator

from hive.cells.index import load
from hive.cells.landing.history import present
from hive.errors import Refusal
from hive.github import GitHub
from hive.store import Store
from hive.tools import CodeInReview, prerequisites_of, why_missing
from swarm.landing import pushing
from swarm.workspace.commits import current_branch, resolve


def base_for(store: Store, cell: str, *, pr: bool, onto: str | None = None) -> str | None:
    """The tip of `onto`, which is by default the current branch. None if that has no commit.

    For a pull request it is the remote's branch, or else the open pull request of a prerequisite.
    """
    needs = prerequisites_of(store, cell)
    head = resolve(store.repo.root, f"refs/heads/{onto}" if onto else "HEAD")
    missing = ""
    for commit in _candidates(store, needs, head, onto) if pr else filter(None, [head]):
        if not (reason := _first_missing(store, needs, commit)):
            return commit
        missing = missing or reason
    if missing:
        raise Refusal("not_ready", f"{cell} cannot start. {missing}")
    return head


def base_holding_prerequisites(store: Store, cell: str, wanted: str | None, *, pr: bool) -> str | None:
    """The wanted commit, by default HEAD, unless it lacks something that the cell depends on."""
    commit = wanted or resolve(store.repo.root, "HEAD")
    if commit and not _first_missing(store, prerequisites_of(store, cell), commit):
        return commit
    return base_for(store, cell, pr=pr)


def _first_missing(store: Store, needs: list[str], commit: str) -> str:
    return next(filter(None, (why_missing(store, need, commit) for need in needs)), "")


def _candidates(store: Store, needs: list[str], head: str | None, onto: str | None) -> Iterator[str]:
    repo = store.repo
    github = GitHub(repo.root)
    upstream = pushing.base_remote(github)
    branch = onto or current_branch(repo.root)
    yield from filter(None, [branch and pushing.fetch(repo, upstream, branch), head])
    for need in needs:
        cell = load(store.db, need) or {}
        review = CodeInReview.of(cell)
        if (
            cell.get("status") == "in_review"
            and review.head
            and (number := github.number_of(review.pull_request))
        ):
            if not present(repo.root, [review.head]):  # a teammate's, perhaps from a fork
                pushing.fetch_pull_request(repo, upstream, number)
            yield from present(repo.root, [review.head])
