"""The tools that show workflows, and the candidates of a run."""

from statistics import median
from typing import TYPE_CHECKING, Any

from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from swarm.api.summary import cost_of
from swarm.model.task import Task
from swarm.records.encoding import SCHEMA
from swarm.records.lookup import find_run
from swarm.records.record import Record
from swarm.workflows.catalog import BUILT_IN, option_of, summaries, workflow_files
from swarm.workspace.commits import readable

if TYPE_CHECKING:
    from swarm.model.workflow import Workflow

ASSUMED_USD = 0.25  # for one turn, until the project has paid for some
RECENT_TURNS = 200


@tool("orchestrate workflows", "people", positional=("name",))
def swarm_workflows(session: Session, name: str | None = None) -> Result:
    """List the workflows. With a name, check that one and show its steps, turns and likely cost.

    Args:
        name: A built-in workflow, or one of your own.

    Example:
        swarm orchestrate workflows best-of
    """
    repo = session.store.repo
    files = workflow_files(repo)
    if name is None:
        listed = [
            {"name": each, "summary": summary, "built_in": files[each].parent == BUILT_IN}
            for each, summary in summaries(repo).items()
        ]
        return {"workflows": listed}

    from swarm.workflows.files import find_workflow

    workflow = find_workflow(repo, name)
    return described(session.store, workflow) | {"file": str(files[workflow.name])}


def described(store: Store, workflow: "Workflow") -> Result:
    from swarm.engine.outcomes import ANSWER_TRIES
    from swarm.workflows import outline
    from swarm.workflows.inputs import with_inputs

    needed = {name: name for name, each in workflow.inputs.items() if each.default is None}
    filled = with_inputs(workflow, needed)
    turns, paid = outline.turns_of(filled, ANSWER_TRIES), _recent_costs(store)
    every = [cost for costs in paid.values() for cost in costs]
    prices = {role: median(paid.get(role) or every or [ASSUMED_USD]) for role in turns.most}
    known = len(every)
    return {
        "name": workflow.name,
        "summary": workflow.summary,
        "inputs": [
            {"name": name, "option": option_of(name), "default": each.default, "help": each.help}
            for name, each in workflow.inputs.items()
        ],
        "diagram": "\n".join([workflow.name, *outline.diagram(filled.steps)]),
        "mermaid": outline.mermaid(filled.steps),
        "turns": turns.usual.total(),
        "most_turns": turns.most.total(),
        "cost_usd": round(sum(prices[role] * count for role, count in turns.usual.items()), 4),
        "most_cost_usd": round(sum(prices[role] * count for role, count in turns.most.items()), 4),
        "basis": f"A plan counts as {outline.SUBTASKS} subtasks. A turn is priced "
        + (f"by this project's last {known}." if known else f"at ${ASSUMED_USD}, as none is known here yet."),
    }


def _recent_costs(store: Store) -> dict[str, list[float]]:
    query = """
        SELECT json_extract(task.state, '$.kind'), json_extract(attempt.state, '$.cost_usd') AS cost
        FROM run_attempts AS attempt JOIN run_tasks AS task ON task.run = attempt.run
            AND json_extract(task.state, '$.id') = json_extract(attempt.state, '$.task')
        WHERE cost > 0 ORDER BY attempt.rowid DESC LIMIT ?"""
    roles, costs = {"change": "worker", "draft": "worker", "plan": "planner"}, dict[str, list[float]]()
    for kind, cost in store.tables(SCHEMA).execute(query, (RECENT_TURNS,)):
        costs.setdefault(roles.get(kind, "reviewer"), []).append(cost)
    return costs


@tool("orchestrate candidates", "people", positional=("run",))
def swarm_candidates(session: Session, run: str | None = None) -> Result:
    """A run's candidates, and how each did. `diff RUN/ID` shows one, and its saved ref keeps it.

    Args:
        run: By default, the latest.

    Example:
        swarm orchestrate candidates
    """
    record = Record(session.store, find_run(session.store, run))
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
