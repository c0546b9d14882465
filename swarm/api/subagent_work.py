"""Handing a cell to a subagent, and keeping track of how far it is."""

from typing import Any, Literal

from hive.errors import require_range, require_text
from hive.session import Session
from hive.tool import Arguments, Result, tool
from hive.tools import get_cell, hive_start, hive_update, owner_of
from mail.paths import Paths
from mail.tools import holds_of, swarmmail_reserve
from swarm.engine.outcomes import Outcomes
from swarm.executors.subagents.claims import claimed_cell
from swarm.executors.subagents.progress import MAX_TEXT, Progress, editing_progress, load_progress
from swarm.records.record import Record
from swarm.workspace.commits import resolve

MILESTONES = (25, 50, 75)
MAX_CHECKPOINTS = 5
MAX_FILES = 200


def _spawning_itself(session: Session, arguments: Arguments) -> Arguments:
    session.require_own_claim(
        arguments.get("worker"), "Leave worker out, or give that agent a token of its own."
    )
    return arguments | {"worker": session.name}


@tool("work spawn", "coordinator", slow=True, with_token=_spawning_itself)
def swarm_spawn_subtask(session: Session, bead_id: str, worker: str | None = None) -> Result:
    """Claim a cell and reserve its files for a subagent, and get the prompt to give it.

    Args:
        bead_id: The cell.
        worker: The subagent's name. By default it is named after the cell.

    Example:
        swarm work spawn CELL
    """
    from swarm.engine import prompts, subagents
    from swarm.executors.checkout import read_checkout
    from swarm.prompts import section

    store = session.store
    cell = get_cell(store, bead_id)
    acting, base = Session(store, worker or f"worker-{cell['id']}"), resolve(store.repo.root, "HEAD")
    now, found = store.now(), read_checkout(store.repo).tree
    with editing_progress(store, cell["id"]) as progress:
        record = subagents.run_for(session, cell)
        hive_start(acting, cell["id"])
        if cell["files"]:
            swarmmail_reserve(acting, cell["files"], reason=f"subtask {cell['id']}")
        # A second worker takes over what the first has changed.
        if not progress.started or progress.ended:
            progress.base, progress.found, progress.started, progress.ended = base, found, now, None
        with record.editing():
            if (task := record.tasks[cell["id"]]).status == "failed":  # the host has decided to try again
                record.retry(task)
            subagents.start(record, task.id, acting.name)
    earlier = [each["message"] for each in progress.checkpoints] + progress.issues
    prompt = prompts.worker_prompt(record, task) + section("Earlier work on it", earlier)
    return {"bead_id": cell["id"], "agent_name": acting.name, "prompt": prompt.strip()}


def _note(
    session: Session, progress: Progress, message: str, percent: float | None, files: list[str] | None
) -> None:
    require_text("message", message, MAX_TEXT, blank=True)
    require_range("progress_percent", percent or 0, 0, 100)
    for path in files or ():
        require_text("A path", path, 1000)
        Paths(session.store.repo).normalise(path)  # once stored, a bad one would fail every swarm_complete
    progress.message = message or progress.message
    progress.percent = progress.percent if percent is None else round(percent)
    progress.files = list(dict.fromkeys([*progress.files, *(files or ())]))[:MAX_FILES]


def _checkpoint(session: Session, progress: Progress) -> None:
    latest = {"at": round(session.store.now()), "percent": progress.percent, "message": progress.message}
    progress.checkpoints = [*progress.checkpoints, latest][-MAX_CHECKPOINTS:]


@tool("work progress", "worker", acts=True)
def swarm_progress(
    session: Session,
    bead_id: str,
    status: Literal["in_progress", "blocked", "completed", "failed"] = "in_progress",
    message: str = "",
    progress_percent: float | None = None,
    files_touched: list[str] | None = None,
) -> Result:
    """Report progress on my cell.

    Passing 25, 50 or 75% makes a checkpoint. `blocked` marks the cell blocked until you report
    `in_progress` again. Only swarm_complete closes it.

    Args:
        bead_id: The cell.
        status: How it stands.
        message: What is done and what is next, or why you are blocked.
        progress_percent: 0 to 100.
        files_touched: Files changed so far.

    Example:
        swarm work progress CELL --progress-percent 50 --message "Parser done, tests next"
    """
    cell = claimed_cell(session, bead_id)
    with editing_progress(session.store, cell["id"]) as progress:
        before = progress.percent
        _note(session, progress, message, progress_percent, files_touched)
        if passed := any(before < mark <= progress.percent for mark in MILESTONES):
            _checkpoint(session, progress)
        is_stuck = status in ("blocked", "failed")
        if not owner_of(session.store, cell["id"]) and is_stuck != (cell["status"] == "blocked"):
            _block_or_go_on(session, cell, is_stuck, message)
    return {"bead_id": cell["id"], "percent": progress.percent, "checkpoint": passed}


def _block_or_go_on(session: Session, cell: dict[str, Any], is_stuck: bool, message: str) -> None:
    """A subagent's question is the run's, as any worker's is, so that a person can answer it."""
    from swarm.engine import subagents

    record = subagents.run_for(session, cell)
    with record.editing():
        task = subagents.start(record, cell["id"], session.name)
        if is_stuck:
            Outcomes(record).asked(task.last, message or subagents.NO_REASON)
    hive_update(session, cell["id"], status="blocked" if is_stuck else "in_progress", comment=message or None)
    subagents.catch_up(record)


@tool("work checkpoint", "all", acts=True)
def swarm_checkpoint(
    session: Session,
    bead_id: str,
    message: str = "",
    progress_percent: float | None = None,
    files_touched: list[str] | None = None,
) -> Result:
    """Save where I am, for swarm_recover.

    Args:
        bead_id: The cell.
        message: What is done and what is next.
        progress_percent: 0 to 100.
        files_touched: Files changed so far.

    Example:
        swarm work checkpoint CELL --message "Schema agreed; see models.py"
    """
    cell = claimed_cell(session, bead_id)
    with editing_progress(session.store, cell["id"]) as progress:
        _note(session, progress, message, progress_percent, files_touched)
        _checkpoint(session, progress)
    return {"bead_id": cell["id"], "percent": progress.percent, "checkpoint": True}


@tool("work recover", "worker")
def swarm_recover(session: Session, bead_id: str) -> Result:
    """All that was saved about work on a cell.

    Args:
        bead_id: The cell.

    Example:
        swarm work recover CELL
    """
    store = session.store
    cell = get_cell(store, bead_id)
    progress = load_progress(store, cell["id"])
    record = Record.of_cell(store, cell["id"])
    task = record.tasks.get(cell["id"]) if record else None
    saved = {
        "run": record and record.run.is_listed and record.run.id,
        "message": progress.message,
        "files_touched": progress.files,
        "holds": cell["assignee"] and holds_of(store, cell["assignee"])[:MAX_FILES],
        "checkpoints": progress.checkpoints,
        "review_issues": progress.issues,
        "last_failure": task and task.feedback,
        "guidance": task and task.guidance,
    }
    shown = {key: cell[key] for key in ("title", "description", "status", "assignee", "files")}
    return {"bead_id": cell["id"], **shown, "progress_percent": progress.percent} | {
        k: v for k, v in saved.items() if v
    }
