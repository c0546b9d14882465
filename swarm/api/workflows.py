"""The tool that shows workflows."""

from statistics import median
from typing import TYPE_CHECKING

from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from swarm.records.encoding import SCHEMA
from swarm.workflows.catalog import BUILT_IN, option_of, summaries, workflow_files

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
