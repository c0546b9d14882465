"""The pull request that a run started from. It may be merged or closed before the run has one of its own."""

import threading
from typing import NamedTuple

from hive.cells.landing.pull_requests import PullRequestState, fates_of, past_reviews, settle
from hive.errors import Refusal
from hive.git import git, is_ancestor
from hive.github import GitHub
from swarm.landing import pushing
from swarm.landing.catching_up import catch_up_with_base
from swarm.records.record import Record


class Below(NamedTuple):
    url: str
    branch: str
    commit: str  # the last of its commits that the run has; a person's own may follow it
    fate: PullRequestState

    def refuse_if_closed(self) -> None:
        if self.fate.state == "closed":
            said = f"It builds on work that was given up: {self.fate.reason}"
            raise Refusal("conflict", f"{said} Reopen that, or start a new run without it.", outdated=True)


def earlier_commits(record: Record, tip: str) -> list[str]:
    """Those that the run started from and `tip` lacks, newest first."""
    return git(record.store.repo.root, "rev-list", record.run.base, f"^{tip}").split()


def pull_request_below(
    record: Record, github: GitHub, onto: str, tip: str, earlier: list[str]
) -> Below | None:
    """The nearest one that has any of the `earlier` commits, which `onto` lacks at `tip`."""
    if not earlier:
        return None
    reviews = [
        review
        for review in past_reviews(record.store)
        if review.run != record.run.id and github.number_of(review.pull_request)
    ]
    first_with: dict[str, int] = {}
    for place, review in enumerate(reviews):
        first_with.setdefault(review.head, place)
        first_with.setdefault(review.commit, place)
    if not (commit := next((each for each in earlier if each in first_with), None)):
        return None
    # One that was closed may have been replaced by another from the same branch.
    branch = reviews[first_with[commit]].branch
    later = [review for review in reviews[first_with[commit] :] if review.branch == branch]
    fates = list(fates_of(github, [review.pull_request for review in later]).items())
    if not fates:
        return None
    url, fate = next((each for each in fates if each[1].state != "closed"), fates[-1])
    if fate.state == "closed" and (landed := later[-1].landed):  # someone merged it by hand
        if not is_ancestor(record.store.repo.root, landed, tip):
            return None
        fate = PullRequestState("merged", onto, landed)
    return None if fate.state == "merged" and fate.branch != onto else Below(url, branch, commit, fate)


def leave_stack(record: Record, github: GitHub, onto: str, stop: threading.Event | None) -> None:
    """Once the pull request below is merged, the run's own must not show its change again."""
    tip = pushing.fetch(record.store.repo, pushing.base_remote(github), onto)
    below = pull_request_below(record, github, onto, tip, earlier_commits(record, tip)) if tip else None
    if below is None or below.fate.state == "open":
        return
    settle(record.session, below.url, below.fate)
    below.refuse_if_closed()
    catch_up_with_base(record, github, onto, below.commit, stop)
