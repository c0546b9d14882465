"""Closing a subagent's cell, only if its work passes the gates."""

from functools import partial
from typing import TYPE_CHECKING, Any

from hive.errors import Refusal, require_text
from hive.git import git
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import claims_of, get_cell, hive_close, hive_comment
from mail.tools import swarmmail_release
from swarm.hosted.bench import open_bench
from swarm.hosted.screening import require_approval, screen
from swarm.hosted.snapshot import ACCEPTED, Snapshot, take_snapshot
from swarm.hosted.work import (
    MOST_TEXT,
    Work,
    editing_work,
    hosted_run,
    load_work,
    own_cell,
    require_no_runner,
)
from swarm.judge.evidence import Evidence, doubt_about
from swarm.judge.gates import Gate
from swarm.runs.cells import close_finished, for_hive
from swarm.workspace.site import Site

if TYPE_CHECKING:
    from swarm.judge.judge import Judgement


@tool("work complete", "worker", acts=True, slow=True)
def swarm_complete(
    session: Session, bead_id: str, summary: str, files_touched: list[str] | None = None
) -> Result:
    """Run the gates and, if they pass, close my cell and release my holds.

    The gates run on a copy of the checkout that leaves out other agents' unfinished edits. The work stays
    in the checkout, uncommitted. A change outside your files is refused. One that touches a protected path
    or weakens the gates waits for a person.

    Args:
        bead_id: The cell.
        summary: What was done, and what later work needs to know.
        files_touched: Files changed.

    Example:
        swarm work complete CELL "Added the token store"
    """
    from swarm.judge.gates import project_gates

    store = session.store
    require_text("summary", summary, MOST_TEXT)
    require_no_runner(store, get_cell(store, bead_id)["id"])
    cell = own_cell(session, bead_id)
    work, record = load_work(store, cell["id"]), hosted_run(store, cell["id"])
    if work.issues:
        step = "Make the changes, then ask the coordinator to review again."
        raise Refusal("not_ready", f"A review asked for changes: {' '.join(work.issues)} {step}")
    work.files += files_touched or []
    with open_bench(store) as (site, config):
        snapshot = take_snapshot(store, site, cell, work)
        gates = record.run.gates if record else project_gates(store.repo, config)
        doubts = screen(store, cell, snapshot, config.protected)
        found = _judge(session, site, snapshot, gates)
        planned = record.subtasks.get(cell["id"]) if record else None
        if not (failure := found.failure):
            if found.changed_expectations and not (planned and planned.changes_tests):
                doubts.append(f"changes what existing tests expect:\n{found.describe_expectations()}")
            require_approval(store, cell, snapshot, doubts, config.protected)
        notes = [f"It {said}." for said in doubts]
        if snapshot.strays:
            notes.append(
                f"These changed too, and are outside its files: {', '.join(list(snapshot.strays)[:20])}."
            )
        doubt = doubt_about(found.gates, Evidence()).reason if snapshot.own else "no file of its own changed"
        if not (verified := not doubt):
            notes.append(f"Unverified: {doubt}.")
        notes = list(map(for_hive, notes[-20:]))
        with editing_work(store, cell["id"]) as work:
            own_cell(session, cell["id"])  # the claim may have moved while the gates ran
            work.attempts, work.failure = work.attempts + 1, failure
            if not failure:
                work.percent, work.ended, work.delivered = 100, store.now(), snapshot.own
                _close(session, cell, work, summary, notes, verified)
        if failure:
            raise Refusal("gate_failed", f"{cell['id']} stays open. Fix this and call again. {failure}")
        git(site.root, "update-ref", ACCEPTED, snapshot.after)
    verification = "verified" if verified else "unverified"
    result = {"bead_id": cell["id"], "status": "closed", "verification": verification}
    return result | ({"warnings": notes} if notes else {})


def _judge(session: Session, site: Site, snapshot: Snapshot, gates: list[Gate]) -> "Judgement":
    from swarm.judge.judge import Judge
    from swarm.judge.running import Stopped, run_gates

    judge = Judge(site, partial(run_gates, site, session.cancelled), snapshot.before)
    try:
        return judge.compare(snapshot.before, snapshot.after, judge.prepare(snapshot.after, gates))
    except Stopped:
        raise Refusal("unavailable", "The call was cancelled before the gates ended. Call again.") from None


def _close(
    session: Session, cell: dict[str, Any], work: Work, summary: str, notes: list[str], verified: bool
) -> None:
    store = session.store
    if notes:
        hive_comment(session, cell["id"], "\n".join(notes))
    hive_close(session, cell["id"], summary)
    if not claims_of(store, session.name):
        swarmmail_release(session)
    elif cell["files"]:
        swarmmail_release(session, cell["files"])
    record_outcome(session, cell, work, success=True, evidence=verified)
    if record := hosted_run(store, cell["id"]):
        with record.editing():
            if close_finished(record, str(record.run.epic_id), f"Run {record.run.id} completed."):
                record.run.status, record.run.ended = "completed", store.now()


def record_outcome(
    session: Session, cell: dict[str, Any], work: Work, *, success: bool, evidence: bool
) -> None:
    from learning.tools import SubtaskOutcome, record_subtask

    record, now = hosted_run(session.store, cell["id"]), session.store.now()
    retries = max(work.attempts - 1, 0) + work.reviews
    outcome = SubtaskOutcome(
        run=record.run.id if record else "hosted",
        epic=cell["parent_id"] or "",
        cell=cell["id"],
        task=record.run.goal if record else cell["title"],
        title=cell["title"],
        success=success,
        evidence=evidence,
        seconds=max(now - (work.started or now), 0),
        errors=retries,
        retries=retries,
        strategy=record.run.strategy if record else None,
        patterns=record.run.patterns if record else [],
    )
    record_subtask(session, outcome)
