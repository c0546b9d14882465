"""What a backlog has done, and what it has left and why."""

from collections.abc import Iterator

from hive.cells.blockers import why_not_ready
from hive.cells.cell import OPEN, State, status_of
from hive.cells.index import load
from hive.cells.listing import field_filters
from hive.cells.lookup import select
from hive.store import Store
from hive.tool import Result
from hive.tools import CodeInReview
from swarm.api.costs import cost_of
from swarm.api.plans import turning_down
from swarm.judge.evidence import unverified_because
from swarm.model.workflow import Land
from swarm.records.liveness import true_status
from swarm.records.lookup import latest_runs_of_cells
from swarm.records.outsiders import approval_step
from swarm.records.own_cell import is_made_by_a_run, why_stuck
from swarm.records.record import Record
from swarm.workspace.commits import readable

MAX_LISTED = 1000
OUTCOMES = ("landed", "closed", "in_review", "working", "unfinished", "stuck", "waiting")


def digest(record: Record) -> Result:
    """Each cell has one of the OUTCOMES. If there are too many to list, those that are done go first."""
    store, status = record.store, true_status(record)
    run, backlog = record.run, record.run.backlog
    assert backlog
    rows, unpriced = {}, 0
    for id in latest_runs_of_cells(store, run.id):
        child = Record(store, id)
        unpriced += cost_of(child.attempts).get("unpriced_turns", 0)
        if cell := load(store.db, str(child.run.cell)):
            rows[cell["id"]] = {"id": cell["id"], "title": cell["title"], "run": id} | _outcome(child, cell)
            if child.run.status == "completed" and (doubt := unverified_because(child).reason):
                rows[cell["id"]]["unverified"] = readable(doubt)
    for cell, reason in _waiting(store, backlog.options.label, backlog.held):
        row = {"id": cell["id"], "title": cell["title"], "outcome": "waiting", "reason": reason}
        row |= {"needs_approval": True} if reason == approval_step(cell) else {}
        rows.setdefault(cell["id"], row)
    cells = sorted(rows.values(), key=lambda row: OUTCOMES.index(row["outcome"]))
    dollars = max(round(record.spent()[0] - backlog.carried_usd, 6), 0)
    steps = {
        "interrupted": "Go on with `swarm orchestrate resume backlog`.",
        "cancelled": "Go on with `swarm orchestrate resume backlog`.",
        "over_budget": "Run `swarm orchestrate backlog` again to go on with a new budget.",
    }
    extras = {"reason": readable(run.reason), "unpriced_turns": unpriced, "next": steps.get(status)}
    return {
        "run": run.id,
        "status": status,
        "pattern": run.workflow.name,
        "goal": run.goal,
        "cost_usd": dollars if dollars or not unpriced else None,
        "budget_usd": round(run.budget_usd - backlog.carried_usd, 6),
        "counts": {name: sum(row["outcome"] == name for row in cells) for name in OUTCOMES},
        "cells": cells[-MAX_LISTED:],
    } | {key: value for key, value in extras.items() if value}


def tally(counts: dict[str, int]) -> str:
    said = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count)
    return f"Cells: {said}." if said else "No cell was ready."


def _outcome(child: Record, cell: State) -> Result:
    status, run, command = true_status(child), child.run, "`swarm orchestrate {}`".format
    if run.landed and status == "completed" and cell["status"] != "blocked":
        return {"outcome": "landed", "where": run.landed}
    if cell["status"] == "closed" and (review := CodeInReview.of(cell)).run == run.id and review.landed:
        return {"outcome": "landed", "where": review.onto}  # the hive has seen it before the run has
    if status_of(cell) in ("closed", "deleted"):
        return {"outcome": "closed", "reason": cell.get("close_reason") or ""}
    if status == "running":
        return {"outcome": "working"}
    if status in ("interrupted", "over_budget"):
        said = f"{readable(run.reason)} It stays claimed, and goes on with the backlog."
        return {"outcome": "unfinished", "reason": said.strip()}
    if cell["status"] != "in_review":
        asks = next((task for task in child.tasks.values() if task.question), None)
        step = f"Reword it and run `swarm hive reopen {cell['id']}`"
        if status == "awaiting_approval":
            step = f"Read it with {command(f'status {run.id}')}, then run {command(f'approve {run.id}')}"
            step = ". ".join(filter(None, [step, turning_down(child).removesuffix(".")]))
        elif status == "blocked":
            step = f"Use {command(f'answer {run.id} TEXT' if asks else f'resume {run.id}')}"
        elif failed := child.with_status("failed"):
            step += f", or use {command(f'retry {failed[0].id} TEXT')}"
        part = f"Part of it has landed on {run.landed}. " if run.landed else ""
        return {
            "outcome": "stuck",
            "reason": part + readable(run.given_up or why_stuck(child)),
            "next": f"{step}.",
        }
    if run.pull_request and run.pull_request.stuck:
        return {"outcome": "stuck", "where": run.pull_request.url, "reason": run.pull_request.stuck}
    if run.pull_request:
        return {"outcome": "in_review", "where": run.pull_request.url}
    if run.workflow.find(Land) and run.reason:
        return {"outcome": "stuck", "where": run.branch, "reason": readable(run.reason.partition("\n")[0])}
    return {"outcome": "in_review", "where": run.branch}


def _waiting(store: Store, label: str | None, held: dict[str, str]) -> Iterator[tuple[State, str]]:
    tests, values = field_filters(store, None, label, None)
    where = " AND ".join([f"stage = {OPEN}", "issue_type != 'epic'", *tests])
    for cell in select(store, f"WHERE {where} ORDER BY priority, born LIMIT {MAX_LISTED}", *values):
        if not is_made_by_a_run(store, cell["id"]):
            assigned = cell.get("assignee") and f"It is assigned to {cell['assignee']}."
            reason = held.get(cell["id"]) or " ".join(why_not_ready(store, cell)[:3]) or assigned
            yield cell, reason or "The backlog has not come to it."
