"""Reviewing a subagent's work, and closing its cell only if the gates pass."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from hive.cells.changes import edit
from hive.cells.lookup import find
from hive.errors import Refusal, require_text
from hive.git import git
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from hive.tools import claims_of, get_cell, hive_close, hive_comment
from mail.tools import swarmmail_release, swarmmail_send
from swarm.hosted.snapshot import ACCEPTED, Snapshot, take_snapshot
from swarm.hosted.work import Work, editing_work, hosted_run, load_work, own_cell, require_no_runner
from swarm.runs.cells import close_finished, for_hive
from swarm.workspace.commits import patch_for_reading
from swarm.workspace.site import Site, open_site, require_usable_git

if TYPE_CHECKING:
    from swarm.config import Config

REVIEW_ROUNDS = 3
MOST_TEXT = 4000


@contextmanager
def _bench(store: Store) -> Iterator[tuple[Site, "Config"]]:
    """This checkout's place to run gates, for one caller at a time."""
    from filelock import FileLock

    from swarm.config import load_config

    repo = store.repo
    require_usable_git(repo)
    config, name = load_config(repo), f"hosted-{hashlib.sha256(os.fsencode(repo.root)).hexdigest()[:8]}"
    with FileLock(repo.state_dir / f"{name}.lock"), open_site(repo, name, config) as site:
        yield site, config


def clear_bench(store: Store) -> None:
    """Its worktree is otherwise kept from call to call, so that builds stay incremental."""
    from swarm.engine.recovery import put_away

    with _bench(store) as (site, _):
        put_away(site, set())


@tool("work complete", "worker", acts=True, slow=True)
def swarm_complete(
    session: Session, bead_id: str, summary: str, files_touched: list[str] | None = None
) -> Result:
    """Run the gates and, if they pass, close my cell and release my holds.

    The gates run on a copy of the checkout that leaves out other agents' unfinished edits. The work stays
    in the checkout, uncommitted.

    Args:
        bead_id: The cell.
        summary: What was done, and what later work needs to know.
        files_touched: Files changed.

    Example:
        swarm work complete CELL "Added the token store"
    """
    from swarm.gates.detect import project_gates

    store = session.store
    require_text("summary", summary, MOST_TEXT)
    require_no_runner(store, get_cell(store, bead_id)["id"])
    cell = own_cell(session, bead_id)
    work, record = load_work(store, cell["id"]), hosted_run(store, cell["id"])
    if work.issues:
        step = "Make the changes, then ask the coordinator to review again."
        raise Refusal("not_ready", f"A review asked for changes: {' '.join(work.issues)} {step}")
    work.files += files_touched or []
    with _bench(store) as (site, config):
        snapshot = take_snapshot(store, site, cell, work)
        gates = [gate.command for gate in record.run.gates] if record else project_gates(store.repo, config)
        failure = _failure(session, site, snapshot, gates)
        notes = _notes(site, snapshot, cell, gates)
        with editing_work(store, cell["id"]) as work:
            own_cell(session, cell["id"])  # the claim may have moved while the gates ran
            work.attempts, work.failure = work.attempts + 1, failure
            if not failure:
                work.percent = 100
                _close(session, cell, work, summary, notes, verified=bool(gates and snapshot.changes))
        if failure:
            raise Refusal("gate_failed", f"{cell['id']} stays open. Fix this and call again. {failure}")
        git(site.root, "update-ref", ACCEPTED, snapshot.after)
    verification = "verified" if gates and snapshot.changes else "unverified"
    result = {"bead_id": cell["id"], "status": "closed", "verification": verification}
    return result | ({"warnings": notes} if notes else {})


def _failure(session: Session, site: Site, snapshot: Snapshot, gates: list[str]) -> str:
    from swarm.gates.check import Stopped, run_checks

    try:
        failed = [
            check for check in run_checks(site, session.cancelled, snapshot.after, gates) if not check.passed
        ]
    except Stopped:
        raise Refusal("unavailable", "The call was cancelled before the gates ended. Call again.") from None
    return f"`{failed[0].command}` failed:\n{failed[0].output[-MOST_TEXT:]}" if failed else ""


def _notes(site: Site, snapshot: Snapshot, cell: dict[str, Any], gates: list[str]) -> list[str]:
    from swarm.gates.tamper import weakenings

    before, after, changes, strays = snapshot
    brief = f"{cell['title']}\n{cell['description']}"
    notes = [
        f"It {each.said}."
        for each in weakenings(site.root, before, after, changes, gates, cell["files"], brief)
    ]
    if strays:
        notes.append(f"These changed too, and are outside its files: {', '.join(strays[:20])}.")
    if not gates or not changes:
        notes.append(f"Unverified: {'no file of its own changed' if gates else 'there is no gate'}.")
    return [for_hive(note) for note in notes[:20]]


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
    _record(session, cell, work, success=True, evidence=verified)
    if record := hosted_run(store, cell["id"]):
        with record.editing():
            if close_finished(record, str(record.run.epic_id), f"Run {record.run.id} completed."):
                record.run.status, record.run.ended = "completed", store.now()


def _record(session: Session, cell: dict[str, Any], work: Work, *, success: bool, evidence: bool) -> None:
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


@tool("work review", "coordinator", slow=True)
def swarm_review(session: Session, bead_id: str) -> Result:
    """Get a prompt, with the diff, for reviewing a subagent's work before it completes.

    Args:
        bead_id: The cell.

    Example:
        swarm work review CELL
    """
    from swarm.engine.prompts import section

    store = session.store
    cell = get_cell(store, bead_id)
    require_no_runner(store, cell["id"])
    work = load_work(store, cell["id"])
    with _bench(store) as (site, _):
        snapshot = take_snapshot(store, site, cell, work)
        patch = patch_for_reading(site.root, snapshot.before, snapshot.after, 30_000)
    verdict = f"Call swarm_review_feedback for {cell['id']}: approved, or needs_changes with the issues."
    parts = [
        "Review this work for bugs, security faults, missing tests, and whether it does its subtask.\n\n",
        section(f"The subtask: {cell['title']}", cell["description"] or cell["title"]),
        section("Asked for last time", work.issues),
        section("The change", patch or "No file has changed.", 40_000),
        section("Verdict", verdict),
    ]
    return {
        "bead_id": cell["id"],
        "prompt": "".join(parts).strip(),
        "rounds_left": max(REVIEW_ROUNDS - work.reviews, 0),
    }


@tool("work feedback", "coordinator", acts=True)
def swarm_review_feedback(
    session: Session,
    bead_id: str,
    status: Literal["approved", "needs_changes"],
    issues: list[str] | None = None,
) -> Result:
    """Give a review's verdict. The worker gets it by mail; the third needs_changes blocks the cell.

    Args:
        bead_id: The cell.
        status: The verdict. After needs_changes, swarm_complete is refused until a review approves.
        issues: What must change.

    Example:
        swarm work feedback CELL needs_changes --issues "Empty input raises"
    """
    cell = get_cell(session.store, bead_id)
    require_no_runner(session.store, cell["id"])
    if cell["status"] not in ("in_progress", "blocked") or not cell["assignee"]:
        raise Refusal(
            "not_ready", f"Nobody is working on {cell['id']}. File what you found with hive_create."
        )
    if cell["assignee"].casefold() == session.name.casefold():
        raise Refusal("forbidden", "A worker cannot review its own cell. Ask the coordinator.")
    issues = (issues or []) if status == "needs_changes" else []
    said = "\n".join(f"- {issue}" for issue in issues)
    require_text("issues", said, MOST_TEXT, blank=status == "approved")
    with editing_work(session.store, cell["id"]) as work:
        work.issues, work.reviews = issues, work.reviews + bool(issues)
        subject = f"Review of {cell['id']}: {status.replace('_', ' ')}"
        swarmmail_send(
            session, [cell["assignee"]], subject, said or "Call swarm_complete.", importance="high"
        )
        hive_comment(session, cell["id"], f"{subject}\n{said}".strip())
        if exhausted := bool(issues) and work.reviews >= REVIEW_ROUNDS:
            edit(session, find(session.store, cell["id"]), {"status": "blocked"})  # over its worker's claim
            _record(session, cell, work, success=False, evidence=True)
    result = {"bead_id": cell["id"], "status": status, "rounds_left": max(REVIEW_ROUNDS - work.reviews, 0)}
    return result | ({"next": "The cell is blocked. Ask the person how to go on."} if exhausted else {})
