"""Opening a pull request for a run's result, and bringing it up to date. It is never merged from here."""

import hashlib
import threading
from contextlib import suppress
from dataclasses import dataclass

from hive.cells.index import load
from hive.cells.landing.pull_requests import RUN_BRANCHES, pull_requests_from
from hive.errors import Refusal
from hive.github import GitHub, Node
from hive.tool import Result
from swarm.landing import fate, pushing, stacks
from swarm.landing.pull_request_text import body_of, public, update_of
from swarm.model.events import PullRequestOpened
from swarm.model.pull_request import PullRequest
from swarm.records.record import Record
from swarm.workspace.commits import is_ancestor

MARK = "<!-- hiveswarm -->"  # in our own comments, which are posted under the person's name
MAX_TITLE = 256
_FIELDS = "id url state body baseRefName headRefOid headRepository { nameWithOwner }"


@dataclass(kw_only=True)
class Proposal:
    """All that opening the pull request would do."""

    github: GitHub
    repository_id: str
    remote: str
    source: str  # OWNER/NAME of the repository that gets the branch
    onto: str
    base: str  # `onto`, or the branch of the pull request below it
    below: stacks.Below | None = None
    pushes_base: bool = False
    title: str = ""
    body: str = ""

    @property
    def stacked_on(self) -> str:
        return self.below.url if self.below else ""

    @property
    def is_from_a_fork(self) -> bool:
        return self.source.lower() != self.github.full_name.lower()


def preview(record: Record, onto: str | None, remote: str | None) -> Result:
    proposal, run = _propose(record, onto, remote), record.run
    _refuse_rejected_work(record, proposal)
    existing = _existing(record, proposal)
    branches = [*([proposal.base] if proposal.pushes_base else []), run.branch]
    return {
        "run": run.id,
        "dry_run": True,
        "repository": proposal.github.full_name,
        "base": proposal.base,
        "remote": proposal.remote,
        "pushes": branches,
        "updates": existing and existing["url"],
        "title": proposal.title,
        "body": proposal.body,
    }


def open_pull_request(
    record: Record, stop: threading.Event | None, onto: str | None, remote: str | None
) -> bool:
    """Returns False, and opens none, if the one that was open has been merged or closed meanwhile."""
    was_open = record.run.open_pull_request is not None
    proposal = _propose(record, onto, remote)
    if proposal.below and proposal.below.fate.state != "open":
        # If it cannot leave, `follow` says why, and a person can mend that in the pull request.
        with suppress(Refusal):
            stacks.leave_stack(record, proposal.github, proposal.onto, stop)
        proposal = _propose(record, onto, remote)
        _refuse_rejected_work(record, proposal)
    run, repo = record.run, record.store.repo
    if proposal.pushes_base:
        pushing.push(repo, proposal.remote, run.base, proposal.base)
    pushing.push(repo, proposal.remote, run.head, run.branch)
    # Asked only now, since one that was merged before the push would lack the new commits.
    existing = _existing(record, proposal)
    if was_open and not existing and fate.ask_github(record, proposal.github) != "open":
        return False
    known = (
        run.pull_request
        if existing and run.pull_request and run.pull_request.url == existing["url"]
        else None
    )
    url = existing["url"] if existing else _create(record, proposal)
    body_hash = _update(record, proposal, existing, known) if existing and known else _hash(proposal.body)
    with record.editing():
        run = record.run
        is_news = not (known and known.pushed == run.head and known.state == "open")
        pull = known or PullRequest(url=url, remote=proposal.remote, onto=proposal.onto, pushed=run.head)
        pull.pushed, pull.onto, pull.stacked_on = run.head, proposal.onto, proposal.stacked_on
        pull.state, pull.body_hash, pull.stuck = "open", body_hash, ""
        run.pull_request, run.given_up = pull, ""
        if run.landed == url:  # as release 0.1.0 stored it
            run.landed = None
        if run.status == "completed":
            run.reason = ""
        record.emit(PullRequestOpened(url=url, is_update=bool(existing), is_news=is_news))
    return True


def _propose(record: Record, onto: str | None, remote: str | None) -> Proposal:
    run, repo = record.run, record.store.repo
    github = GitHub(repo.root)
    target = github.repository("id defaultBranchRef { name }")
    default = (target["defaultBranchRef"] or {}).get("name")
    upstream = pushing.base_remote(github)
    earlier = run.pull_request
    onto = onto or (earlier.onto if earlier else run.base_branch or "")
    remote = remote or (earlier.remote if earlier else pushing.push_remote(repo, github, onto))
    source = pushing.writable(github, remote)
    if not onto or onto.startswith(RUN_BRANCHES):
        onto = default or "main"
    proposal = Proposal(
        github=github, repository_id=target["id"], remote=remote, source=source, onto=onto, base=onto
    )
    tip = pushing.fetch(repo, upstream, onto)
    if tip is None and proposal.is_from_a_fork and default:  # only the fork could get the branch
        proposal.onto = proposal.base = default
        tip = pushing.fetch(repo, upstream, default)
    proposal.pushes_base = tip is None
    if tip and is_ancestor(repo.root, run.head, tip):
        raise Refusal(
            "conflict", f"{upstream}/{proposal.onto} has the run's work already. There is nothing to propose."
        )
    notes = _place_in_stack(record, proposal, tip or run.base)
    step = f"If that is no secret, push it yourself with `git push {remote} {run.branch}`, and try again."
    pushing.refuse_secrets(record.store, run.head, {remote, upstream}, step)
    epic = load(record.store.db, run.epic_id or "") or {}
    proposal.title = public(record, epic.get("title") or run.goal, MAX_TITLE)
    proposal.body = body_of(record, github.full_name, tip or run.base, notes)
    return proposal


def _place_in_stack(record: Record, proposal: Proposal, tip: str) -> list[str]:
    """Base it on any unmerged pull request that the run started from. Returns notes for the body."""
    earlier = stacks.earlier_commits(record, tip)
    below = proposal.below = stacks.pull_request_below(record, proposal.github, proposal.onto, tip, earlier)
    if below is None:
        note = f"This includes {len(earlier)} earlier commit(s) that {proposal.onto} does not have yet."
        return [note] if earlier else []
    if below.fate.state == "merged":
        return []
    # A pull request's base must be a branch of the repository that takes it.
    if not proposal.is_from_a_fork and pushing.fetch(record.store.repo, proposal.remote, below.branch):
        proposal.base, proposal.pushes_base = below.branch, False
    return [f"This builds on #{proposal.github.number_of(below.url)}. Merge that first."]


def _refuse_rejected_work(record: Record, proposal: Proposal) -> None:
    """One that is open already may be updated, since it stays in its stack."""
    if proposal.below and not record.run.open_pull_request:
        proposal.below.refuse_if_closed()


def _existing(record: Record, proposal: Proposal) -> Node | None:
    """One that was merged just after the push has all of the work, so no other is needed."""
    run = record.run
    followed = run.open_pull_request.url if run.open_pull_request else ""
    for pull in pull_requests_from(proposal.github, run.branch, _FIELDS):
        if (pull["url"], pull["state"], pull["headRefOid"]) == (followed, "MERGED", run.head):
            return pull
        if pull["state"] == "OPEN" and (pull["headRepository"] or {}).get("nameWithOwner") == proposal.source:
            return pull
    return None


def _create(record: Record, proposal: Proposal) -> str:
    owner = f"{proposal.source.partition('/')[0]}:" if proposal.is_from_a_fork else ""
    try:
        made = proposal.github.mutate(
            "createPullRequest",
            "pullRequest { url }",
            repositoryId=proposal.repository_id,
            baseRefName=proposal.base,
            headRefName=f"{owner}{record.run.branch}",
            title=proposal.title,
            body=proposal.body,
        )
    except Refusal as refusal:
        said = f"{record.run.branch} is pushed, but its pull request is not open yet. {refusal}"
        raise Refusal(refusal.code, said, **refusal.details) from None
    return str(made["pullRequest"]["url"])


def _update(record: Record, proposal: Proposal, existing: Node, known: PullRequest) -> str:
    """A body that someone has edited stays as it is. Returns the hash of our latest one."""
    if existing["state"] != "OPEN":
        return known.body_hash
    changes = {}
    is_ours = _hash(existing["body"]) == known.body_hash
    if is_ours and _hash(proposal.body) != known.body_hash:
        changes["body"] = proposal.body
    is_ours_to_move = existing["baseRefName"].startswith(RUN_BRANCHES) or proposal.onto != known.onto
    if is_ours_to_move and existing["baseRefName"] != proposal.base:
        changes["baseRefName"] = proposal.base
    if changes:
        proposal.github.mutate("updatePullRequest", pullRequestId=existing["id"], **changes)
    if known.pushed != record.run.head:
        said = f"{update_of(record, known.pushed)}\n\n{MARK}"
        proposal.github.mutate("addComment", subjectId=existing["id"], body=said)
    return _hash(proposal.body) if is_ours else known.body_hash


def _hash(body: str) -> str:
    return hashlib.sha256(" ".join(body.split()).encode()).hexdigest()[:16]
