"""Following a backlog's pull requests.

A full look at one takes several calls of `gh`, which idle pull requests would repeat every minute. So one
query tells which of them have changed.
"""

import threading
from contextlib import closing
from dataclasses import dataclass, field

from hive.cells.landing.pull_requests import BATCH
from hive.errors import EXPECTED, Refusal, as_refusal
from hive.github import GitHub
from hive.repo import Repo
from hive.store import Store
from swarm.api.following import follow_pull_request, open_pull_requests
from swarm.model.lifecycle import UNFINISHED
from swarm.records.record import Record

_SIGNS = """state headRefOid baseRefName mergeable
    comments(last: 1) { nodes { id } } reviews(last: 1) { nodes { id } }
    commits(last: 1) { nodes { commit { statusCheckRollup { state contexts(first: 100) {
        nodes { ... on CheckRun { status conclusion } ... on StatusContext { state } } } } } } }"""
_NEWS = {"revising": "Revising", "merged": "Merged:", "closed": "Closed without a merge:"}


@dataclass
class Followed:
    news: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    retry_at: float = 0  # after a rate limit


class PullRequestFollower:
    def __init__(self, repo: Repo, stop: threading.Event) -> None:
        self.repo = repo
        self.stop = stop
        self._github: GitHub | None = None
        self._seen: dict[str, object] = {}  # by run, at its last full look

    def look(self) -> Followed:
        """It runs in a thread, since bringing a pull request up to date may run the gates."""
        followed = Followed()
        with closing(Store(self.repo)) as store:
            ids = open_pull_requests(store)
            self._seen = {id: self._seen[id] for id in ids if id in self._seen}
            try:
                for start in range(0, len(ids), BATCH):
                    self._look_at([Record(store, id) for id in ids[start : start + BATCH]], followed)
            except EXPECTED as error:
                refusal = as_refusal(error)
                retry_at = refusal.details.get("retry_at")
                followed.retry_at = retry_at if isinstance(retry_at, float) else 0
                followed.faults.append(f"Pull requests could not be followed. {refusal}")
        return followed

    def _look_at(self, records: list[Record], followed: Followed) -> None:
        ours = [each for each in records if each.run.is_of_backlog and each.run.status not in UNFINISHED]
        signs = self._signs(ours)
        for record in ours:
            run, sign = record.run, signs.get(record.run.id)
            if self.stop.is_set() or (sign and self._seen.get(run.id) == (sign, run.ended)):
                continue
            try:
                state = follow_pull_request(record, self.stop)
            except Refusal as refusal:
                if "retry_at" in refusal.details:
                    raise
                followed.faults.append(f"The pull request of {run.cell} could not be followed. {refusal}")
                continue
            self._seen[run.id] = (sign, run.ended)
            if state in _NEWS and run.pull_request:
                followed.news.append(f"{_NEWS[state]} {run.pull_request.url} ({run.cell})")
            if state in ("merged", "closed"):  # others may be stacked on it
                self._seen.clear()

    def _signs(self, records: list[Record]) -> dict[str, object]:
        if not records:
            return {}
        github = self._github = self._github or GitHub(self.repo.root)
        pulls = {each.run.id: each.run.pull_request for each in records}
        numbers = {
            id: number for id, pull in pulls.items() if pull and (number := github.number_of(pull.url))
        }
        asked = " ".join(f"p{n}: pullRequest(number: {n}) {{ {_SIGNS} }}" for n in numbers.values())
        try:
            found = github.repository(asked) if asked else {}
        except Refusal as refusal:
            if "Could not resolve to a PullRequest" not in refusal.message:
                raise
            return {}  # one is gone, so each gets a full look
        return {id: found[f"p{number}"] for id, number in numbers.items()}
