"""A run in a few lines, with what to do next."""

import hashlib
import json
import time

from hive.errors import require_range
from hive.session import Session
from hive.times import iso_seconds
from hive.tool import Result, tool
from hive.tools import children_of, get_cell, resolve_id
from swarm.agents import FAULTS
from swarm.judge.evidence import as_json, doubt_about
from swarm.runs.cells import needs_of
from swarm.runs.liveness import true_status
from swarm.runs.record import Record, find_run, run_ids, run_of
from swarm.runs.state import SETTLED, Subtask, Turn
from swarm.runs.waiting import quotas_of, waiting_because
from swarm.workspace.commits import readable

MOST_WAIT_SECONDS = 50  # clients give up on a call after a minute
PAGE = 100
_CELL_STATUS = {"open": "pending", "in_progress": "running", "blocked": "blocked", "closed": "closed"}


def summarise(record: Record) -> Result:
    status = true_status(record)
    run = record.run
    subtasks = [_subtask(subtask) for subtask in record.subtasks.values()]
    hosted = run.hosted and status == "running" and run.epic_id
    if hosted:
        subtasks = _cells(record.session, str(run.epic_id))
        status = "completed" if all(cell["status"] == "closed" for cell in subtasks) else "running"
    doubt = unverified_because(record)
    summary: Result = {
        "run": run.id,
        "status": status,
        "pattern": run.pattern.name,
        "goal": run.goal[:200],
        "branch": None if run.hosted else run.branch,
        "epic_id": run.epic_id,
        **cost_of(record.turns),
        "verification": "verified" if status == "completed" and not doubt else "unverified",
        "gates": [{"command": gate.command, "green": gate.green} for gate in run.gates],
        "evidence": as_json(run.head, run.gates, run.evidence),
        "subtasks": subtasks,
    }
    ending = f"The result is unverified: {doubt}." if status == "completed" and doubt else ""
    extras = {
        "reason": readable(run.reason or ending),
        "warnings": run.warnings,
        "landed": run.landed,
        "quota": quotas_of(record),
        "approval": approval_of(record) if run.unapproved and run.epic_id else None,
        "next": _next_step(record, status, subtasks),
    }
    if status == "running" and (wait := waiting_because(record)):
        extras |= {"status": "waiting", "waiting_until": iso_seconds(run.waiting_until or 0), "reason": wait}
    return summary | {key: value for key, value in extras.items() if value}


def cost_of(turns: list[Turn]) -> Result:
    """Unknown cost is null, never zero. If only some is known, `unpriced_turns` counts the rest."""
    paid = [turn for turn in turns if turn.agent]
    known = [turn.cost_usd for turn in paid if turn.cost_usd is not None]
    tokens = [turn.tokens for turn in paid if turn.tokens is not None]
    # A provider that answered nothing charged nothing.
    unpriced = sum(
        turn.cost_usd is None and (turn.ending not in FAULTS or bool(turn.tokens)) for turn in paid
    )
    cost = {
        "cost_usd": round(sum(known), 6) if sum(known) or not unpriced else None,
        "tokens": sum(tokens) if tokens or not paid else None,
    }
    return cost | ({"unpriced_turns": unpriced} if unpriced else {})


def unverified_because(record: Record) -> str:
    run = record.run
    if run.hosted:
        return "each subtask was checked by itself, in your checkout"
    return doubt_about(run.gates, run.evidence).reason or (
        "" if record.with_status("merged") else "nothing was merged"
    )


def plan_of(record: Record) -> Result:
    """The run's plan as a file would hold it. Until it is approved, edits to its cells count."""
    run, subtasks = record.run, list(record.subtasks.values())
    planned = []
    for subtask, needs in zip(subtasks, needs_of(subtasks), strict=True):
        text = get_cell(record.store, subtask.id) if run.unapproved else vars(subtask)
        fields = {
            **{key: text[key] for key in ("title", "description", "files")},
            "dependencies": needs,
            "estimated_complexity": subtask.complexity,
            "category": subtask.category,
            "batch": None
            if run.pattern.batches and not _has_own_batches(subtasks)
            else subtask.batch or None,
            "skills": subtask.skills,
            "changes_tests": subtask.changes_tests,
            "verify": subtask.verify,
            "run": subtask.run,
        }
        planned.append({key: value for key, value in fields.items() if value})
    epic = get_cell(record.store, run.epic_id)["title"] if run.epic_id else run.goal
    plan = {
        "epic": {"title": epic, "description": run.description},
        "strategy": run.strategy,
        "acceptance": run.acceptance,
        "gates": [gate.command for gate in run.gates if gate.required and gate.source != "verify"],
        "subtasks": planned,
    }
    return {key: value for key, value in plan.items() if value}


def _has_own_batches(subtasks: list[Subtask]) -> bool:
    from swarm.planning import graph

    by_depth = graph.batches(needs_of(subtasks), [None] * len(subtasks), by_depth=True)
    return by_depth != [subtask.batch for subtask in subtasks]


def approval_of(record: Record) -> Result:
    """What a person is asked to approve."""
    plan = plan_of(record)
    own = [subtask[key] for subtask in plan["subtasks"] for key in ("run", "verify") if key in subtask]
    digest = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()
    return {"hash": digest[:16], "commands": list(dict.fromkeys([*plan.get("gates", ()), *own]))}


def _subtask(subtask: Subtask) -> Result:
    shown: Result = {
        "id": subtask.id,
        "title": subtask.title,
        "status": subtask.status,
        "attempts": subtask.attempts,
    }
    unsettled = subtask.status not in SETTLED
    extras = {
        "worker": subtask.status == "running" and subtask.worker,
        "question": unsettled and readable(subtask.question),
        "error": subtask.status == "failed"
        and readable(subtask.feedback[:300] + subtask.feedback[300:][-700:]),
        "saved": subtask.status != "merged" and subtask.saved,
    }
    return shown | {key: value for key, value in extras.items() if value}


def _cells(session: Session, epic: str) -> list[Result]:
    from swarm.hosted.work import load_work

    shown = []
    for cell in children_of(session.store, epic):
        work = load_work(session.store, cell["id"])
        status = _CELL_STATUS.get(cell["status"], cell["status"])
        row = {"id": cell["id"], "title": cell["title"], "status": status, "attempts": work.attempts}
        if work.question and status in ("running", "blocked"):
            row |= {"status": "awaiting_approval", "question": work.question}
        elif status == "running":
            row |= {"worker": cell["assignee"], "percent": work.percent}
        shown.append(row)
    return shown


def _next_step(record: Record, status: str, subtasks: list[Result]) -> str:
    run = record.run
    command = "`swarm orchestrate {}`".format
    if run.hosted and status == "running":
        step = "For each hive_ready cell, give the prompt from swarm_spawn_subtask to a subagent."
        if held := [each["id"] for each in subtasks if each["status"] == "awaiting_approval"]:
            step += f" A person reads `swarm work review {held[0]}` and runs {command(f'approve {held[0]}')}."
            step += " Then its subagent calls swarm_complete again."
        return step
    if status == "completed":
        land = command(f"land {run.id}{'' if run.base_branch else ' --onto BRANCH'}")
        if doubt_about(run.gates, run.evidence).stops_landing:
            land = f"{land[:-1]} --unverified`"
        nothing_to_land = run.landed or run.hosted or run.head == run.base
        return "" if nothing_to_land else f"Bring it onto your branch with {land}."
    if status == "awaiting_approval":
        pinned = f" --hash {approval_of(record)['hash']}" if run.unapproved else ""
        return f"A person approves with {command(f'approve {run.id}{pinned}')}, in their own terminal."
    if status == "over_budget":
        return f"Go on with {command(f'resume {run.id} --budget USD')} or `--tokens N`."
    steps = []
    if blocked := record.with_status("blocked"):
        steps.append(f"Use {command(f'answer {blocked[0].id} TEXT')}, `retry` or `skip`.")
    elif failed := record.with_status("failed"):
        steps.append(f"Use {command(f'retry {failed[0].id} [TEXT]')} or `skip`.")
    if status != "running":
        steps.append(f"Go on with {command(f'resume {run.id}')}.")
        if any(subtask.saved and subtask.status != "merged" for subtask in record.subtasks.values()):
            steps.append("To recover unmerged work, run `git switch -c NAME REF` with its saved ref.")
    return " ".join(steps)


@tool("work status", "coordinator", slow=True, positional=("run",))
def swarm_status(
    session: Session,
    run: str | None = None,
    epic_id: str | None = None,
    wait_seconds: float = 0,
    offset: int = 0,
) -> Result:
    """A run's summary and next step. With wait_seconds, returns when it ends or needs a person.

    Args:
        run: By default, the latest.
        epic_id: The run of this epic or, if it has none, the progress of its cells.
        wait_seconds: How long to wait for it. A call waits 50 at most.
        offset: Skip this many subtasks. A reply lists 100.

    Example:
        swarm work status --wait-seconds 30
    """
    require_range("wait_seconds", wait_seconds, 0, 86_400)
    require_range("offset", offset, 0, 1_000_000)
    store = session.store
    if epic_id and not run:
        epic_id = resolve_id(store, epic_id)
        if (run := run_of(store, epic_id)) is None:
            cells = _cells(session, epic_id)
            done = bool(cells) and all(cell["status"] == "closed" for cell in cells)
            shown = {
                "run": None,
                "status": "completed" if done else "running",
                "epic_id": epic_id,
                "subtasks": cells,
            }
            return paged(shown, offset)
    record = Record(store, find_run(store, run))
    deadline = time.monotonic() + min(wait_seconds, MOST_WAIT_SECONDS)
    asking = len(record.with_status("blocked", "awaiting_approval"))
    while time.monotonic() < deadline and not record.run.hosted and true_status(record) == "running":
        if len(record.with_status("blocked", "awaiting_approval")) > asking or session.cancelled.wait(0.1):
            break
        record.reload()
    return paged(summarise(record), offset)


def paged(summary: Result, offset: int) -> Result:
    subtasks = summary["subtasks"]
    more = {"next_offset": offset + PAGE, "total": len(subtasks)} if len(subtasks) > offset + PAGE else {}
    return summary | {"subtasks": subtasks[offset : offset + PAGE]} | more


@tool("orchestrate list", "all")
def swarm_runs(session: Session, limit: int = 20) -> Result:
    """List runs, newest first.

    Args:
        limit: How many.

    Example:
        swarm orchestrate list
    """
    require_range("limit", limit, 1, 200)
    ids = run_ids(session.store)
    summaries = (summarise(Record(session.store, run)) for run in ids[:limit])
    keys = ("run", "status", "pattern", "cost_usd", "goal")
    return {"runs": [{key: summary[key] for key in keys} for summary in summaries], "total": len(ids)}


@tool("orchestrate plan", "all", positional=("run",))
def swarm_plan(session: Session, run: str | None = None) -> Result:
    """A run's plan, in the form that --plan reads.

    Args:
        run: By default, the latest.

    Example:
        swarm orchestrate plan
    """
    return plan_of(Record(session.store, find_run(session.store, run)))
