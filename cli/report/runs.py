"""A run as the report and the live page show it."""

from collections.abc import Iterator
from typing import get_args

from cli.report.graph import lay_out
from hive.credentials import scrub
from hive.errors import Refusal
from hive.tool import Result
from swarm.api.plans import hash_of_held
from swarm.api.summary import question_of, summarise
from swarm.judge.evidence import unverified_because
from swarm.model.attempt import Attempt
from swarm.model.lifecycle import DELIVERED, Failure, Success, Void
from swarm.model.result import wanted_count
from swarm.model.task import Task
from swarm.project.analysis import critical_path, last_moment
from swarm.records.record import Record
from swarm.workspace.commits import readable

LONG_PAUSE = 600  # seconds
MAX_GOAL = 2_000
MAX_OUTPUT = 6_000
NEEDS_A_PERSON = ("blocked", "awaiting_approval", "failed")
_HEADINGS = {
    "worker": "Question",
    "step": "Question",
    "approval": "Step to approve",
    "dispute": "Dispute",
    "change": "Change to approve",
    "tests": "Changed tests to approve",
    "top tier": "Top tier to approve",
}


def describe_run(record: Record) -> Result:
    """The summary, with what a page shows beside it."""
    if record.run.backlog:
        step = f"Each cell has its own run, and `swarm orchestrate status {record.run.id}` lists them."
        raise Refusal("invalid", f"{record.run.id} is a backlog. {step}")
    run, summary = record.run, summarise(record)
    request = run.open_pull_request
    stuck = [task for task in record.tasks.values() if task.status in NEEDS_A_PERSON]
    return summary | {
        "goal": scrub(run.goal)[:MAX_GOAL],
        "created": run.created,
        "seconds": max(last_moment(record) - run.created, 0.001),
        "done": len(record.with_status(*DELIVERED)),
        "total": wanted_count(record),
        "head": run.head,
        "onto": run.base_branch,
        "hosted": run.hosted,
        "given_up": run.given_up,
        "has_candidates": any(task.kind == "draft" for task in record.tasks.values()),
        "can_land": run.head != run.base and not (run.landed or run.hosted),
        "in_pull_request": request is not None,
        "stuck": request.stuck if request else "",
        "stops_landing": unverified_because(record).stops_landing,
        "has_changes": run.head != run.base,
        "gates": [_gate(record, gate, stuck) for gate in summary["gates"]],
        "reason": scrub(summary.get("reason", "")),
        "warnings": list(map(scrub, summary.get("warnings", ()))),
        "needs": [_need(task, question_of(record, task)) for task in stuck],
    }


def _gate(record: Record, gate: Result, stuck: list[Task]) -> Result:
    """A gate is judged at the run's head, which lacks the work that it sent back."""
    own = next(each for each in record.run.gates if each.command == gate["command"])
    refused = [
        task.title
        for task in stuck
        if task.attempts and task.last.ending == "gate_failed" and task.last.failed_gate == own.command
    ]
    counts = {name: getattr(own, name) for name in ("passed", "failed", "skipped") if getattr(own, name)}
    return gate | {
        "command": scrub(own.command),
        "counts": counts,
        "is_old_failure": own.green is False and not (own.required or own.unusable),
        "refused": refused,
        "output": _cut(own.output),
    }


def _need(task: Task, question: str) -> Result:
    about = task.question.about if task.question else ""
    return {
        "id": task.id,
        "title": title_of(task),
        "status": task.status,
        "about": about,
        "hash": hash_of_held([task]),
        "heading": "Failed" if task.status == "failed" else _HEADINGS.get(about, "Blocked"),
        "is_subtask": task.kind == "change",
        "question": scrub(question),
        "output": _cut(task.feedback) if task.status == "failed" else "",
        "attempts": task.attempt_count,
        "saved": task.work.saved,
        "has_changes": bool(task.work.changed),
    }


def _cut(output: str) -> str:
    """The start of a gate's output names it, and the end says what failed."""
    text = scrub(readable(output))
    return text if len(text) <= MAX_OUTPUT else f"{text[:1_000]}\n[…]\n{text[1_000 - MAX_OUTPUT :]}"


def title_of(task: Task) -> str:
    return task.title if task.kind == "change" or task.job else task.step.capitalize()


def outcome_of(attempt: Attempt) -> str:
    """One of the timeline's five colours."""
    if attempt.ending is None:
        return "running"
    if attempt.ending in (*get_args(Success), "declined"):
        return "done"
    if attempt.ending in get_args(Failure):
        return "sent back"
    return "stopped" if attempt.ending in (*get_args(Void), "skipped") else "paused"


def describe_attempt(attempt: Attempt, until: float) -> Result:
    return {
        "number": attempt.number,
        "worker": attempt.worker.rpartition(".")[2],
        "model": attempt.agent,
        "seconds": max((attempt.ended or until) - attempt.started, 0),
        "ending": attempt.ending or ("waiting" if attempt.ended else "running"),
        "outcome": outcome_of(attempt),
        "cost_usd": attempt.cost_usd,
    }


def critical_attempts(record: Record) -> list[Attempt]:
    return critical_path(record, last_moment(record))


def timeline_of(record: Record, tasks: list[Task], path: list[Attempt]) -> Result:
    """A row for each of these tasks. `path` is the critical path."""
    run, until = record.run, last_moment(record)
    critical, pauses = {attempt.number for attempt in path}, list(_pauses(record, until))

    def bar(attempt: Attempt) -> Result:
        start = attempt.started - run.created
        cut = sum(length for at, length in pauses if at <= attempt.started)
        placed = {"start": start, "drawn_at": start - cut, "critical": attempt.number in critical}
        return describe_attempt(attempt, until) | placed

    paused = sum(length for _, length in pauses)
    return {
        "rows": [
            {
                "id": task.id,
                "title": title_of(task),
                "status": task.status,
                "turns": [*map(bar, task.attempts)],
            }
            for task in tasks
        ],
        "paused": paused,
        "span": max(until - run.created - paused, 0.001),
    }


def in_order_of_start(record: Record) -> list[Task]:
    last = len(record.attempts) + 1
    return sorted(record.tasks.values(), key=lambda task: task.attempts[0].number if task.attempts else last)


def _pauses(record: Record, until: float) -> Iterator[tuple[float, float]]:
    """When each long pause ended, and how much of it to cut. A night's wait would flatten the timeline."""
    busy_until = record.run.created
    spans = [(attempt.started, attempt.ended or until) for attempt in record.attempts]
    for start, end in sorted([(until, until), *spans]):
        if start - busy_until > LONG_PAUSE:
            yield start, start - busy_until - LONG_PAUSE / 20
        busy_until = max(busy_until, end)


def graph_of(record: Record, path: list[Attempt]) -> Result:
    on_path = {attempt.task for attempt in path}
    return lay_out(
        [
            {
                "id": task.id,
                "title": task.title,
                "status": task.status,
                "needs": task.needs,
                "critical": task.id in on_path,
                "urgent": task.status in (*NEEDS_A_PERSON, "running"),
            }
            for task in record.subtasks.values()
        ]
    )
