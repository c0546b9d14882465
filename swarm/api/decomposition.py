"""The tools with which a model plans."""

from hive.errors import require_text
from hive.session import Session
from hive.tool import Result, tool
from swarm.planning.decompose import MAX_TASK, planner_brief


@tool("decompose", "coordinator", slow=True)
def swarm_decompose(session: Session, task: str, context: str = "", strategy: str | None = None) -> Result:
    """Get the prompt and schema for planning a task, with advice from past runs.

    Args:
        task: What is to be done.
        context: Anything else that the planner should know.
        strategy: file-based, feature-based, risk-based or research-based. By default, evidence decides.

    Example:
        swarm decompose "Add OAuth login"
    """
    from swarm.config import load_config
    from swarm.judge.gates import project_gates

    require_text("task", task, MAX_TASK)
    require_text("context", context, MAX_TASK, blank=True)
    repo = session.store.repo
    chosen = None if not strategy or strategy.lower() == "auto" else strategy.lower()
    gates = [gate.command for gate in project_gates(repo, load_config(repo))]
    return planner_brief(session.store, task, context, chosen, gates)


@tool("validate", "coordinator", slow=True)
def swarm_validate_decomposition(session: Session, response: str) -> Result:
    """Check a plan and list every fault. Pass the valid cell_tree to swarm_run.

    Args:
        response: The model's answer. Prose and code fences around the JSON are fine.

    Example:
        swarm validate '{"epic": {"title": "Docs"}, "subtasks": [{"title": "Write", "files": ["docs"]}]}'
    """
    from swarm.planning.validate import check_answer

    checked = check_answer(session.store, response)
    return {
        "valid": checked.plan is not None,
        "cell_tree": checked.plan and checked.plan.as_json(),
        "errors": checked.errors,
        "warnings": checked.warnings,
    }
