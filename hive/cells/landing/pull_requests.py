"""Asking GitHub what became of the pull requests of cells in review."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from hive.cells.cell import IN_REVIEW
from hive.cells.landing.review import CodeInReview, close_landed, reopen
from hive.cells.lookup import select
from hive.cells.replay import EDIT, valid_fields
from hive.errors import Refusal
from hive.github import GitHub, Node
from hive.journal.operation import from_line
from hive.session import Session
from hive.store import Store

BATCH = 50
QUICK_SECONDS = 20  # for a command that has other work to report
RUN_BRANCHES = "swarm/"
_FIELDS = "state baseRefName mergedAt mergeCommit { oid } headRefOid"


class PullRequestState(NamedTuple):
    state: Literal["open", "merged", "closed"]
    branch: str = ""  # the one that it landed on
    commit: str = ""
    reason: str = ""  # why its code will not land
    head: str = ""  # its own last commit, once it has landed


def fates_of(github: GitHub, urls: Iterable[str]) -> dict[str, PullRequestState]:
    """An address that is not of this repository is passed over. It may come from any clone's journal."""
    numbered = [(url, number) for url in dict.fromkeys(urls) if (number := github.number_of(url))]
    fates: dict[str, PullRequestState] = {}
    for start in range(0, len(numbered), BATCH):
        fates |= _ask(github, numbered[start : start + BATCH])
    return fates


def _ask(github: GitHub, numbered: list[tuple[str, int]]) -> dict[str, PullRequestState]:
    asked = " ".join(f"p{number}: pullRequest(number: {number}) {{ {_FIELDS} }}" for _, number in numbered)
    try:
        found = github.repository(asked)
    except Refusal as refusal:
        if "Could not resolve to a PullRequest" not in refusal.message:
            raise
        if len(numbered) == 1:
            return {}
        # One that is gone fails the whole query, so ask about each alone.
        return {url: fate for each in numbered for url, fate in _ask(github, [each]).items()}
    return {url: _fate(github, url, found[f"p{number}"]) for url, number in numbered}


def _fate(github: GitHub, url: str, pull: Node) -> PullRequestState:
    """One that was merged into another run's branch lands only with that run's pull request."""
    head = pull["headRefOid"]
    seen = set()  # Two that were merged into each other in the same second form a circle.
    while (step := (pull["baseRefName"], pull.get("mergedAt"))) not in seen:
        seen.add(step)
        base = pull["baseRefName"]
        if pull["state"] == "OPEN":
            return PullRequestState("open")
        if pull["state"] == "CLOSED":
            return PullRequestState(
                "closed", reason=f"{pull.get('url', url)} was closed without being merged."
            )
        if not base.startswith(RUN_BRANCHES):
            commit = (pull["mergeCommit"] or {}).get("oid") or pull["headRefOid"]
            return PullRequestState("merged", base, commit, head=head)
        later = [
            below
            for below in pull_requests_from(github, base, f"url {_FIELDS}")
            if not below["mergedAt"] or below["mergedAt"] >= pull["mergedAt"]
        ]
        if not later:
            break
        pull = later[-1]
    return PullRequestState(
        "closed", reason=f"{url} was merged into {base}, which no pull request takes any further."
    )


def pull_requests_from(github: GitHub, branch: str, fields: str) -> list[Node]:
    """Oldest first."""
    pulls = f"pullRequests(headRefName: $branch, last: 20) {{ nodes {{ {fields} }} }}"
    head = "query($owner: String!, $name: String!, $branch: String!)"
    query = f"{head} {{ repository(owner: $owner, name: $name) {{ {pulls} }} }}"
    found = github.graphql(query, owner=github.owner, name=github.name, branch=branch)
    return list(filter(None, found["repository"]["pullRequests"]["nodes"]))


def cells_by_pull_request(session: Session) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for cell in select(session.store, f"WHERE stage = {IN_REVIEW} ORDER BY born"):
        if url := CodeInReview.of(cell).pull_request:
            found.setdefault(url, []).append(cell["id"])
    return found


def past_reviews(store: Store) -> list[CodeInReview]:
    """Those with a pull request, oldest first. They come from the journal, as a reopened cell has none."""
    query = """SELECT line FROM operations WHERE kind = ? AND instr(line, '"pull_request":') ORDER BY id"""
    edits = (from_line(line).data.get("set") for (line,) in store.tables().execute(query, (EDIT,)))
    return [CodeInReview.of(valid_fields(each)) for each in edits]


def settle(session: Session, url: str, fate: PullRequestState) -> None:
    with session.store.transaction():
        cells = cells_by_pull_request(session).get(url, [])
        if fate.state == "merged":
            close_landed(session, dict.fromkeys(cells, fate.commit), fate.branch)
        elif fate.state == "closed":
            for id in cells:
                reopen(session, id, fate.reason)


def notice_pull_requests(session: Session) -> list[str]:
    """Returns a warning if GitHub cannot be asked. It is not asked while no cell has a pull request."""
    if not (urls := cells_by_pull_request(session)):
        return []
    try:
        fates = fates_of(GitHub(session.store.repo.root, seconds=QUICK_SECONDS), urls)
    except Refusal as refusal:
        return [f"{len(urls)} pull request(s) could not be checked. {refusal}"]
    for url, fate in fates.items():
        if fate.state != "open":
            settle(session, url, fate)
    return []
