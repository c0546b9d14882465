"""A run in a few lines."""

from hive.times import iso_seconds
from hive.tool import Result
from swarm.api.costs import cost_of
from swarm.api.next_step import next_step
from swarm.api.plans import approval_of, hash_of_held
from swarm.executors.subagents.progress import load_progress
from swarm.judge.evidence import as_json, unverified_because
from swarm.model import result, stack
from swarm.model.accounts import local_time
from swarm.model.attempt import Finding, Verdict
from swarm.model.lifecycle import ASKING, DELIVERED
from swarm.model.run import Run
from swarm.model.task import Task
from swarm.records.liveness import true_status
from swarm.records.record import Record
from swarm.workspace.commits import readable
from swarm.workspace.pool import Pool

PAGE = 100
_ESTIMATE = ("seconds", "cost_usd", "time_error", "cost_error", "text")


def summarise(record: Record) -> Result:
    if record.run.backlog:
        from swarm.api.digest import digest

        return digest(record)
    if record.run.hosted:
        from swarm.engine.subagents import catch_up

        catch_up(record)
    status, run = true_status(record), record.run
    doubt = unverified_because(record).reason
    summary: Result = {
        "run": run.id,
        "status": status,
        "pattern": run.workflow.name,
        "goal": run.goal[:200],
        "branch": run.branch if run.epic_id and not run.hosted else None,
        "epic_id": run.epic_id,
        **cost_of(record.attempts),
        "verification": "verified" if status == "completed" and not doubt else "unverified",
        "gates": [{"command": gate.command, "green": gate.green} for gate in run.gates],
        "evidence": as_json(run.head, run.gates, run.evidence) | _resolved(record),
        "subtasks": [_subtask(record, task) for task in record.subtasks.values()],
    }
    if run.hosted:  # the host pays for its subagents, and does not say how much
        summary |= {"cost_usd": None, "tokens": None}
    ending = f"The result is unverified: {doubt}." if status == "completed" and doubt and run.epic_id else ""
    extras = {
        "answer": readable(run.answer),
        "reused_answers": sum(attempt.report.is_reused for attempt in record.attempts),
        "remaining": list(map(readable, result.remaining(record)[:PAGE])),
        "risks": list(map(readable, result.risks(record)[:PAGE])),
        "findings": [_finding(record, each) for each in result.open_findings(record)[:PAGE]],
        "criteria": [{"criterion": readable(text)} | _filled(each) for text, each in result.verdicts(record)],
        "reason": readable(run.reason or run.given_up or ending),
        "warnings": [warning.text for warning in run.warnings],
        "learned": list({(each.what, each.subject): readable(each.text) for each in run.learned}.values())[
            :PAGE
        ],
        "estimate": run.estimate and {key: getattr(run.estimate, key) for key in _ESTIMATE},
        "landed": run.landed,
        "pull_request": _pull_request(run),
        "approval": approval_of(record) if run.awaits_plan_approval else None,
        "under_way": _under_way(record) if status == "running" and not run.hosted else None,
        "next": next_step(record, status),
        "quota": quotas_of(record),
        "second_attempts": _second_attempts(record),
    }
    if status == "running" and (wait := waiting_because(record)):
        extras |= {"status": "waiting", "waiting_until": iso_seconds(run.waiting_until or 0), "reason": wait}
    return summary | {key: value for key, value in extras.items() if value}


def _under_way(record: Record) -> list[str]:
    """The work that no subtask's status shows."""
    tasks = (task for task in record.tasks.values() if task.status == "running" and task.kind != "change")
    titles = [task.title for task in tasks][:PAGE]
    if any(gate.is_untried for gate in record.run.gates):
        titles.append("the first run of the gates")
    return titles


def _resolved(record: Record) -> Result:
    paths = list(map(readable, result.resolved(record, "merged")[:PAGE]))
    return {"resolved": paths} if paths else {}


def with_warnings(summary: Result, warnings: list[str]) -> Result:
    return summary | {"warnings": [*summary.get("warnings", ()), *warnings]} if warnings else summary


def _pull_request(run: Run) -> Result | None:
    if (pull := run.pull_request) is None:
        return None
    shown = {"url": pull.url, "state": pull.state, "revisions": pull.revisions}
    return shown | {key: value for key in ("stacked_on", "stuck") if (value := getattr(pull, key))}


def paged(summary: Result, offset: int = 0) -> Result:
    if "cells" in summary:  # a backlog's digest, whose last cells are those that need something
        cells = summary["cells"][::-1]
        more = {"next_offset": offset + PAGE} if len(cells) > offset + PAGE else {}
        return summary | {"cells": cells[offset : offset + PAGE][::-1]} | more
    subtasks = summary["subtasks"]
    more = {"next_offset": offset + PAGE, "total": len(subtasks)} if len(subtasks) > offset + PAGE else {}
    return summary | {"subtasks": subtasks[offset : offset + PAGE]} | more


def _second_attempts(record: Record) -> Result | None:
    """How many there were, and what was spent on the attempts that lost to another beside them."""
    lost = [attempt for attempt in record.attempts if attempt.ending == "outrun"]
    count = sum(attempt.is_second for attempt in record.attempts)
    return {"count": count, **cost_of(lost)} if count else None


def waiting_because(record: Record) -> str:
    """Why a run that has a runner does nothing, or "" if no usage limit is the cause."""
    run, now = record.run, record.now()
    if run.stopping or not run.waiting_until or run.waiting_until <= now or stack.is_busy(record):
        return ""
    names = " and ".join(run.accounts.paused(now))
    return f"It waits for the usage limit of {names}, and goes on at {local_time(run.waiting_until, now)}."


def quotas_of(record: Record) -> list[Result]:
    return [
        {
            "account": account,
            "window": quota.window,
            "percent_left": max(round(100 * (1 - quota.used)), 0),
            "resets_at": iso_seconds(quota.resets_at),
        }
        for account, quota in record.run.accounts.current_quotas(record.now())
    ]


def question_of(record: Record, task: Task) -> str:
    """What it waits for a person to decide, or ""."""
    if task.question is None or task.status not in ASKING:
        return ""
    workspace = task.workspace if task.question.about == "provider" else None
    folder = Pool.of(record.repo).tree_of(record.run.id, workspace) if workspace else None
    if not folder:
        return readable(task.asks)
    take_over = f"edit in {folder}, then `swarm orchestrate submit {task.id}`"
    return readable(
        f"{task.question.text}\n  You can `resume`, `skip`, abort with `cancel`, or take over: {take_over}."
    )


def _filled(item: Finding | Verdict) -> Result:
    fields = {key: value for key, value in vars(item).items() if value not in ("", None)}
    return {key: readable(value) if isinstance(value, str) else value for key, value in fields.items()}


def _finding(record: Record, finding: Finding) -> Result:
    """Later work may have moved its line, so it names the commit that was read."""
    commit = result.read_at(record, finding)
    return _filled(finding) | ({"commit": commit} if finding.line and commit != record.run.head else {})


def _subtask(record: Record, task: Task) -> Result:
    shown: Result = {
        "id": task.id,
        "title": task.title,
        "status": task.status,
        "attempts": task.attempt_count,
    }
    is_running = task.status == "running"
    extras = {
        "worker": is_running and task.last.worker,
        "percent": is_running and record.run.hosted and load_progress(record.store, task.id).percent,
        "question": question_of(record, task),
        "hash": task.status == "awaiting_approval" and hash_of_held([task]),
        "error": task.status == "failed" and readable(task.feedback[:300] + task.feedback[300:][-700:]),
        "saved": task.status not in DELIVERED and task.work.saved,
    }
    return shown | {key: value for key, value in extras.items() if value}
