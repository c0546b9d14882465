"""The pull request that a run started from. It may be merged or closed before the run has one of its own."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

from hive.cells.index import operations_of
from hive.cells.landing.history import present
from hive.cells.landing.pull_requests import PullRequestState, fates_of, settle
from hive.cells.lookup import select
from hive.cells.replay import valid_fields
from hive.git import try_git
from hive.github import GitHub
from hive.tools import CodeInReview, prerequisites_of, why_missing
from swarm.landing import pushing
from swarm.landing.catching_up import catch_up_with_base
from swarm.records.record import Record


class Below(NamedTuple):
    review: CodeInReview
    fate: PullRequestState


def pull_request_below(record: Record, github: GitHub, onto: str, extra: list[str]) -> Below | None:
    """`extra` has the commits that the run started from and `onto` lacks, newest first."""
    if not extra:
        return None
    places = {commit: place for place, commit in enumerate(extra)}
    found = [
        (places[commit], review)
        for review in _reviews(record)
        for commit in (review.head, review.commit)
        if commit in places and review.run != record.run.id and github.number_of(review.pull_request)
    ]
    if not found:
        return None
    _, review = min(found)
    fate = fates_of(github, [review.pull_request]).get(review.pull_request)
    if fate is None or (fate.state == "merged" and fate.branch != onto):
        return None
    is_merged_by_hand = fate.state == "closed" and review.landed
    return None if is_merged_by_hand else Below(review, fate)


def _reviews(record: Record) -> Iterator[CodeInReview]:
    store, run = record.store, record.run
    yield from map(CodeInReview.of, select(store, "WHERE json_extract(state, '$.review.pull_request') != ''"))
    # A cell forgets its pull request when that is closed, but the journal does not.
    for need in prerequisites_of(store, run.cell) if run.cell else ():
        if why_missing(store, need, run.base):
            edits = (valid_fields(each.data.get("set")) for each in operations_of(store.db, need))
            yield from map(CodeInReview.of, edits)


def leave_stack(
    record: Record, github: GitHub, onto: str, url: str, fate: PullRequestState, stop: threading.Event
) -> None:
    """The pull request at `url` is merged, and the run's own must not show its change again."""
    repo, base = record.store.repo, record.run.base
    settle(record.session, url, fate)
    if fate.branch != onto:
        return
    if not present(repo.root, [fate.head]) and (number := github.number_of(url)):
        pushing.fetch_pull_request(repo, pushing.base_remote(github), number)
    # The base may also have a person's commits on top of it, which have not landed.
    landed = try_git(repo.root, "merge-base", "--", base, fate.head).stdout.strip()
    catch_up_with_base(record, github, onto, landed or base, stop)
