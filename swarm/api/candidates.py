"""A run's candidates, and how each did."""

from typing import Any

from hive.session import Session
from hive.tool import Result, tool
from swarm.api.costs import cost_of
from swarm.model.task import Task
from swarm.records.record import Record
from swarm.workspace.commits import readable


@tool("orchestrate candidates", "people", positional=("run",))
def swarm_candidates(session: Session, run: str | None = None) -> Result:
    """A run's candidates, and how each did. `diff RUN/ID` shows one, and its saved ref keeps it.

    Args:
        run: By default, the latest.

    Example:
        swarm orchestrate candidates
    """
    record = Record.find(session.store, run)
    return {"run": record.run.id, "candidates": candidates_of(record)}


def candidates_of(record: Record) -> list[Result]:
    return [_candidate(record, task) for task in record.tasks.values() if task.kind == "draft"]


def _candidate(record: Record, draft: Task) -> Result:
    commit = draft.work.commit
    jobs = [(task, task.job) for task in record.tasks.values() if task.job]
    about = [task.report.data for task, job in jobs if commit and job.at == commit]
    places = [
        place
        for task, job in jobs
        for place, at in enumerate(task.report.data.get("ranking", ()) if job.answer == "ranking" else (), 1)
        if commit and job.shown[at].at == commit
    ]

    def latest(key: str) -> Any:
        return next((data[key] for data in reversed(about) if key in data), None)

    return {
        "id": draft.id,
        "title": draft.title,
        "step": draft.step,
        "status": {"done": "passed", "skipped": "dropped"}.get(draft.status, draft.status),
        "chosen": any(job.start == draft.id and task.status == "merged" for task, job in jobs),
        "agent": draft.last.agent if draft.attempts else None,
        "attempts": draft.attempt_count,
        "start": draft.job and draft.job.start,
        "commit": commit,
        "base": commit and f"{commit}^",
        "saved": draft.work.saved,
        "lines": draft.work.lines,
        "summary": readable(draft.report.summary),
        "error": readable(draft.feedback[:1000]) if draft.status in ("skipped", "failed") else "",
        "score": latest("number"),
        "criteria_met": latest("met"),
        "passes_tests_of": latest("passes"),
        "rank": min(places, default=None),
        **cost_of(draft.attempts),
    }
