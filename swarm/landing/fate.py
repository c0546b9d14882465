"""What became of a run's work outside Hiveswarm: it was merged by hand, or given up.

The hive notices where cells' code is, and the run's record follows its cells.
"""

from typing import Literal

from hive.cells.landing.history import branches_with
from hive.cells.landing.pull_requests import QUICK_SECONDS, fates_of, settle
from hive.errors import Refusal
from hive.git import is_ancestor, try_git
from hive.github import GitHub
from hive.session import Session
from hive.tools import notice_landings, why_missing
from swarm.model.events import Landed, Rejected
from swarm.records import in_review
from swarm.records.record import Record
from swarm.records.sharing import is_delivered
from swarm.workspace.commits import resolve


def notice(record: Record, *, online: bool = False) -> list[str]:
    """`online` also asks GitHub, if the run has an open pull request. Returns a warning if that fails."""
    warnings = []
    if online and record.run.open_pull_request:
        try:
            ask_github(record, GitHub(record.store.repo.root, seconds=QUICK_SECONDS))
        except Refusal as refusal:
            warnings = [f"Its pull request could not be checked. {refusal}"]
    notice_landings(Session(record.store))
    follow_cells(record)
    return warnings


def follow_cells(record: Record) -> None:
    run = record.run
    if run.landed or run.hosted or run.status == "running" or run.head == run.base:
        return
    cells = list(in_review.cells_of(record, record.session))
    head = run.pull_request.pushed if run.pull_request and is_all_pushed(record) else run.head
    latest = [review for cell, review in cells if review.head == head and review.landed]
    if latest and all(cell["status"] == "closed" for cell, _ in cells):
        mark_landed(record, latest[-1].onto, latest[-1].landed)
    elif run.status == "completed" and not run.pull_request and not cells:
        whole = [task for task in record.with_status("merged") if not task.report.remaining]
        if not all(is_delivered(record.store, task.id) for task in whole):
            mark_rejected(record, "Its cells were reopened before its code landed.")


def is_all_pushed(record: Record) -> bool:
    """Whether its pull request has all of its work. A merge of the base adds none."""
    run = record.run
    assert run.pull_request
    if (pushed := run.pull_request.pushed) == run.head:
        return True
    more = try_git(
        record.store.repo.root, "rev-list", "--no-merges", "-1", run.head, "--not", pushed, run.base
    )
    return more.returncode == 0 and not more.stdout


def mark_landed(record: Record, branch: str, commit: str) -> None:
    with record.editing():
        run = record.run
        if run.landed != branch:
            run.landed, run.given_up = branch, ""
            if run.status == "completed":
                run.reason = ""
            record.emit(Landed(where=branch, commit=commit))


def mark_rejected(record: Record, reason: str) -> None:
    with record.editing():
        if not record.run.given_up and not record.run.landed:
            record.run.given_up = reason
            record.emit(Rejected(reason=reason))


def has_landed_as_a_copy(record: Record) -> bool:
    """Whether a squash or a rebase has put its work on the branch, and it is still there."""
    run, store = record.run, record.store
    if run.landed and run.pull_request and run.pull_request.state == "merged":
        return True
    cells = [cell["id"] for cell, _ in in_review.cells_of(record, record.session)]
    if not (run.landed and cells):
        return False
    return bool(resolve(store.repo.root, run.landed)) and not any(
        why_missing(store, id, run.landed) for id in cells
    )


def give_up(record: Record) -> None:
    """The run is about to be purged. Work that another branch or a pull request holds is not lost."""
    run = record.run
    holders = branches_with(record.store.repo.root, run.head) - {f"refs/heads/{run.branch}"}
    is_waiting = in_review.waiting(record, record.session)
    if is_waiting and not holders and not run.open_pull_request:
        mark_rejected(record, f"Run {run.id} was purged before its code landed.")


def ask_github(record: Record, github: GitHub) -> Literal["open", "merged", "closed"]:
    """What became of its pull request. Its cells and its record follow."""
    assert record.run.pull_request
    url = record.run.pull_request.url
    if (found := fates_of(github, [url]).get(url)) is None:
        step = "Choose its repository with `gh repo set-default`."
        raise Refusal("not_found", f"{github.full_name} has no pull request {url}. {step}")
    if found.state != "open":
        with record.editing():
            settle(Session(record.store), url, found)
            run = record.run
            assert run.pull_request
            run.pull_request.state, run.pull_request.stuck = found.state, ""
            if found.head and is_ancestor(record.store.repo.root, run.head, found.head):
                run.pull_request.pushed = run.head  # a push may have arrived, and not been recorded
            if found.state == "closed":
                mark_rejected(record, found.reason)
            elif run.status != "running" and not run.landed and is_all_pushed(record):
                mark_landed(record, found.branch, found.commit)
    return found.state
