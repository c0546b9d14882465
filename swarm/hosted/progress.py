"""Handing a cell to a subagent, and keeping track of how far it is."""

from typing import Any, Literal

from hive.errors import require_range, require_text
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import custodian, get_cell, hive_show, hive_start, hive_update
from mail.paths import Paths
from mail.tools import holds_of, swarmmail_reserve
from swarm.hosted.snapshot import tree_of_checkout
from swarm.hosted.work import (
    MOST_TEXT,
    Work,
    editing_work,
    hosted_run,
    load_work,
    own_cell,
    require_no_runner,
)
from swarm.workspace.commits import resolve

MILESTONES = (25, 50, 75)
MOST_CHECKPOINTS = 5
MOST_FILES = 200

_PROTOCOL = """\
Other workers share this checkout. Pass agent_name="{name}" to every Hiveswarm tool, and begin with \
swarm_progress(bead_id="{id}"): until then your own files are closed to you.
1. Edit only your files, which are reserved for you. Get any other with swarmmail_reserve. Do not commit.
2. Call swarm_progress(bead_id="{id}", progress_percent, message) at 25, 50 and 75%, or with status \
"blocked" and your question. If you lose your place, call swarm_recover.
3. When a reply has a `notice`, read your mail.
4. End with swarm_complete(bead_id="{id}", summary). It runs the project's checks, and you are done only \
when it accepts. Do not weaken the checks, or remove or skip tests."""


@tool("work spawn", "coordinator", slow=True)
def swarm_spawn_subtask(session: Session, bead_id: str, worker: str | None = None) -> Result:
    """Claim a cell and reserve its files for a subagent, and get the prompt to give it.

    Args:
        bead_id: The cell.
        worker: The subagent's name. By default it is named after the cell.

    Example:
        swarm work spawn CELL
    """
    from swarm.engine.prompts import section, standing_orders

    store = session.store
    cell = get_cell(store, bead_id)
    require_no_runner(store, cell["id"])
    acting, base = Session(store, worker or f"worker-{cell['id']}"), resolve(store.repo.root, "HEAD")
    now, found = store.now(), tree_of_checkout(store.repo.root)
    with editing_work(store, cell["id"]) as work:
        hive_start(acting, cell["id"])
        if cell["files"]:
            swarmmail_reserve(acting, cell["files"], reason=f"subtask {cell['id']}")
        if not work.started or work.ended:  # else a second worker takes over what the first has changed
            work.base, work.found, work.started, work.ended = base, found, now, None
    epic = get_cell(store, cell["parent_id"]) if cell["parent_id"] else None
    planned = record.subtasks.get(cell["id"]) if (record := hosted_run(store, cell["id"])) else None
    parts = [
        f"You are {acting.name}, doing subtask {cell['id']}.\n\n",
        section("The whole task", f"{epic['title']}\n\n{epic['description']}" if epic else "", 3000),
        section(f"Your subtask: {cell['title']}", cell["description"] or cell["title"], 50_000),
        section("Your files", cell["files"]),
        *standing_orders(store.repo, planned.skills if planned else ()),
        section(
            "Done before you", [_delivered(hive_show(session, need)) for need in cell["depends_on"][:20]]
        ),
        section("Earlier work on it", [each["message"] for each in work.checkpoints] + work.issues),
        section("How to work", _PROTOCOL.format(name=acting.name, id=cell["id"])),
    ]
    return {"bead_id": cell["id"], "agent_name": acting.name, "prompt": "".join(parts).strip()}


def _delivered(cell: dict[str, Any]) -> str:
    notes = (
        f"{key}: {'; '.join(handoff[key])}."
        for handoff in cell.get("handoffs", [])[-1:]
        for key in ("decided", "rejected", "risks", "remaining")
        if handoff.get(key)
    )
    return " ".join([f"{cell['title']}.", cell.get("close_reason") or "", *notes])[:1200]


def _note(session: Session, work: Work, message: str, percent: float | None, files: list[str] | None) -> None:
    require_text("message", message, MOST_TEXT, blank=True)
    require_range("progress_percent", percent or 0, 0, 100)
    for path in files or ():
        require_text("A path", path, 1000)
        Paths(session.store.repo).normalise(path)  # once stored, a bad one would fail every swarm_complete
    work.message = message or work.message
    work.percent = work.percent if percent is None else round(percent)
    work.files = list(dict.fromkeys([*work.files, *(files or ())]))[:MOST_FILES]


def _checkpoint(session: Session, work: Work) -> None:
    latest = {"at": round(session.store.now()), "percent": work.percent, "message": work.message}
    work.checkpoints = [*work.checkpoints, latest][-MOST_CHECKPOINTS:]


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
    cell = own_cell(session, bead_id)
    with editing_work(session.store, cell["id"]) as work:
        before, work.status = work.percent, status
        _note(session, work, message, progress_percent, files_touched)
        if passed := any(before < mark <= work.percent for mark in MILESTONES):
            _checkpoint(session, work)
        stuck = status in ("blocked", "failed")
        if not custodian(session.store, cell["id"]) and stuck != (cell["status"] == "blocked"):
            hive_update(
                session, cell["id"], status="blocked" if stuck else "in_progress", comment=message or None
            )
    return {"bead_id": cell["id"], "percent": work.percent, "checkpoint": passed}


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
    cell = own_cell(session, bead_id)
    with editing_work(session.store, cell["id"]) as work:
        _note(session, work, message, progress_percent, files_touched)
        _checkpoint(session, work)
    return {"bead_id": cell["id"], "percent": work.percent, "checkpoint": True}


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
    work, record = load_work(store, cell["id"]), hosted_run(store, cell["id"])
    saved = {
        "run": record and record.run.id,
        "message": work.message,
        "files_touched": work.files,
        "holds": cell["assignee"] and holds_of(store, cell["assignee"])[:MOST_FILES],
        "checkpoints": work.checkpoints,
        "review_issues": work.issues,
        "last_failure": work.failure,
    }
    shown = {key: cell[key] for key in ("title", "description", "status", "assignee", "files")}
    return {"bead_id": cell["id"], **shown, "progress_percent": work.percent} | {
        k: v for k, v in saved.items() if v
    }
