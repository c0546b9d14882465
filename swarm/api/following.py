"""Following a run's pull request: failed checks and review comments become revisions."""

import threading
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

from hive.cells.landing.pull_requests import fates_of, settle
from hive.credentials import scrub
from hive.errors import Refusal
from hive.git import is_ancestor
from hive.github import GitHub
from hive.store import Store
from swarm.api.control import prepare_resume
from swarm.api.revision import prepare_revision
from swarm.config import load_config
from swarm.judge.running import Stopped
from swarm.landing import catching_up, fate, landing, pushing, stacks
from swarm.landing.pull_request_feedback import Feedback, describe_failures, read_feedback
from swarm.model.events import ChecksFailed, ChecksPassed, NeedsPerson
from swarm.model.pull_request import PullRequest
from swarm.records.encoding import SCHEMA
from swarm.records.liveness import sole_runner, true_status
from swarm.records.record import Record

POLL_SECONDS = 60.0
MAX_PART = 20_000  # characters of checks, and of comments, in one revision
Following = Literal["open", "revising", "stuck", "merged", "closed"]


def open_pull_requests(store: Store) -> list[str]:
    """The runs whose pull request was open when it was last looked at, oldest first."""
    query = "SELECT id FROM runs WHERE json_extract(state, '$.pull_request.state') = 'open' ORDER BY number"
    return [id for (id,) in store.tables(SCHEMA).execute(query)]


def looks(record: Record, stop: threading.Event, *, watch: bool) -> Iterator[Following]:
    """One look or, with `watch`, one a minute until it is merged or closed. GitHub may be away meanwhile."""
    while True:
        wait = POLL_SECONDS
        try:
            state = follow_pull_request(record, stop)
        except Refusal as refusal:
            if not watch or refusal.code != "unavailable":
                raise
            with record.editing():
                record.warn(refusal.message)
            retry_at = refusal.details.get("retry_at")
            state, wait = "open", max(wait, retry_at - record.now() if isinstance(retry_at, float) else 0)
        yield state
        if not watch or state in ("merged", "closed") or stop.wait(wait):
            return


def follow_pull_request(record: Record, stop: threading.Event | None = None) -> Following:
    """Look at it once. After "revising" the run is reopened, and the caller gives it a runner."""
    stop = stop or threading.Event()
    record.reload()
    if (pull := _pull(record)).state != "open":
        return pull.state
    github = GitHub(record.store.repo.root)
    if (state := fate.ask_github(record, github)) != "open":
        return state
    status = true_status(record)
    if status == "running":
        return "open"
    if status == "interrupted":
        prepare_resume(record)
        return "revising"
    if status != "completed":
        return "stuck"  # the run has told its person already
    try:
        with sole_runner(record):
            record.reload()
            _bring_up_to_date(record, github, stop)
        if record.run.status == "running":
            return "revising"
        return _answer(record, github, stop)
    except Stopped:
        return "open"
    except Refusal as refusal:
        if refusal.code == "unavailable" or true_status(record) == "running":
            raise
        # A person who has merged or closed it meanwhile is not needed any more.
        state = fate.ask_github(record, github)
        return _stuck(record, refusal.message.partition("\n")[0]) if state == "open" else state


def _pull(record: Record) -> PullRequest:
    if (pull := record.run.pull_request) is None:
        step = f"Open one with `swarm orchestrate land {record.run.id} --pr`."
        raise Refusal("not_found", f"Run {record.run.id} has no pull request. {step}")
    return pull


def _require_open(record: Record, github: GitHub) -> None:
    """A merge runs the gates, which leaves a person minutes in which to end the pull request."""
    if (state := fate.ask_github(record, github)) != "open":
        raise Refusal("conflict", f"{_pull(record).url} is {state}.")


def _bring_up_to_date(record: Record, github: GitHub, stop: threading.Event) -> None:
    """Leave the stack once the pull request below it is merged, and push what has not been pushed."""
    url = _pull(record).stacked_on
    below = fates_of(github, [url]).get(url)
    ended = below if below and below.state != "open" else None
    if ended:
        settle(record.session, url, ended)
    if ended or _pull(record).pushed != record.run.head:
        _take_in_pushes(record, github, stop)
        if ended:
            stacks.leave_stack(record, github, _pull(record).onto, stop)
        _require_open(record, github)
        if any(gate.is_untried for gate in record.run.gates):  # a runner gates the others' commits first
            with record.editing():
                record.reopen()
        else:
            landing.land(record, stop, pr=True)


def _take_in_pushes(record: Record, github: GitHub, stop: threading.Event) -> None:
    """Someone with write access may have pushed to the branch, as by accepting a suggestion."""
    tip = pushing.fetch(record.store.repo, _pull(record).remote, record.run.branch)
    if tip and tip != _pull(record).pushed:
        catching_up.take_in_pushes(record, github, tip, stop)


def _answer(record: Record, github: GitHub, stop: threading.Event) -> Following:
    pull = _pull(record)
    number = github.number_of(pull.url) or 0
    feedback = read_feedback(github, number, pull.answered)
    if feedback.head != pull.pushed and is_ancestor(record.store.repo.root, feedback.head, pull.pushed):
        return "open"  # GitHub has yet to take in the last push
    _note_checks(record, feedback)
    failure = f"checks of {feedback.head}"
    has_failed = bool(feedback.failed) and not feedback.is_checking
    is_new_failure = has_failed and failure not in pull.answered
    if not (feedback.comments or is_new_failure):
        if has_failed:
            return _stuck(
                record, f"It still fails {', '.join(feedback.failed)}, and a revision changed nothing."
            )
        if feedback.has_conflicts:
            return _stuck(
                record, f"It conflicts with its base. Merge {pull.onto} into {record.run.branch}, and push."
            )
        return _stuck(record, "")
    if pull.revisions >= load_config(record.repo).pr_revisions:
        step = f"Use `swarm orchestrate revise {record.run.id} TEXT`, or raise pr_revisions in swarm.toml."
        return _stuck(
            record, f"More is asked of it after {pull.revisions} revision(s), which is the limit. {step}"
        )
    comments = _first_of(feedback.comments)
    checks = _first_of(describe_failures(github, feedback.failed)) if is_new_failure else {}
    with sole_runner(record):
        _take_in_pushes(record, github, stop)
    _require_open(record, github)
    prepare_revision(record, "GitHub", _request(record, number, [*comments.values()], [*checks.values()]))
    with record.editing():
        pull = _pull(record)
        pull.answered += [*comments, *([failure] if is_new_failure else [])]
        pull.revisions, pull.stuck = pull.revisions + 1, ""
    return "revising"


def _first_of(texts: dict[str, str]) -> dict[str, str]:
    """As many as one revision holds."""
    sizes = accumulate(map(len, texts.values()))
    return {key: text for (key, text), size in zip(texts.items(), sizes, strict=True) if size <= MAX_PART}


def _request(record: Record, number: int, comments: list[str], checks: list[str]) -> str:
    aims = [*(["answer the review"] if comments else []), *(["fix the checks"] if checks else [])]
    parts = [f"{' and '.join(aims).capitalize()} of pull request {number}"]
    if comments:
        parts += [
            "Its reviewers wrote the following. A remark that asks for nothing needs no change.",
            *comments,
        ]
    if checks:
        parts += ["Fix the cause of each failure, if it lies in this change. Weaken no check.", *checks]
    return scrub(record.store.secrets.mask("\n\n".join(parts)))


def _note_checks(record: Record, feedback: Feedback) -> None:
    was_red = _pull(record).is_red
    if feedback.is_green if was_red else feedback.failed:
        with record.editing():
            _pull(record).is_red = not was_red
            record.emit(ChecksPassed() if was_red else ChecksFailed(names=list(feedback.failed)))


def _stuck(record: Record, reason: str) -> Following:
    """Tell the person once. With no reason, it waits for nobody."""
    if _pull(record).stuck != reason:
        with record.editing():
            pull = _pull(record)
            pull.stuck = reason
            if reason:
                record.emit(NeedsPerson(status="stuck", words=f"{pull.url} needs a person. {reason}"))
    return "stuck" if reason else "open"
