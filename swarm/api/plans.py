"""A run's plan, as a person reads and approves it."""

import hashlib
import json

from hive.tool import Result
from hive.tools import get_cell
from swarm.model.task import Task
from swarm.planning import graph
from swarm.records.record import Record


def proposed(record: Record) -> list[Task]:
    """While a later plan awaits approval, only its own subtasks."""
    return record.with_status("pending") if record.run.unapproved else list(record.subtasks.values())


def plan_of(record: Record) -> Result:
    """The plan as a file would hold it. Until it is approved, edits to its cells count."""
    run, tasks = record.run, proposed(record)
    needs = graph.needs_of(tasks)
    levels = graph.levels(needs) if run.workflow.build.by_level else None
    has_own_batches = levels != [task.batch for task in tasks]
    planned = []
    for task, dependencies in zip(tasks, needs, strict=True):
        brief = task.brief
        text = get_cell(record.store, task.id) if run.unapproved else vars(brief) | {"title": task.title}
        fields = {
            **{key: text[key] for key in ("title", "description", "files")},
            "shared": brief.shared,
            "dependencies": dependencies,
            "estimated_complexity": brief.complexity,
            "category": brief.category,
            "batch": has_own_batches and task.batch,
            "skills": brief.skills,
            "changes_tests": brief.changes_tests,
            "verify": brief.verify,
            "run": brief.command,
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


def approval_of(record: Record) -> Result:
    """What a person is asked to approve."""
    plan = plan_of(record)
    own = [subtask[key] for subtask in plan["subtasks"] for key in ("run", "verify") if key in subtask]
    return {"hash": _hash(plan), "commands": list(dict.fromkeys([*plan.get("gates", ()), *own]))}


def hash_of_held(tasks: list[Task]) -> str:
    """It changes with their work, and with the reason for which they are held."""
    return _hash([(task.id, task.work.commit, task.question and task.asks) for task in tasks])


def turning_down(record: Record) -> str:
    """How to say no to a change that awaits approval, or "" if none does."""
    for task in record.with_status("awaiting_approval"):
        if task.question and task.question.about in ("change", "tests"):
            return f"To send the change back, use `swarm orchestrate retry {task.id} TEXT`."
    return ""


def _hash(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
