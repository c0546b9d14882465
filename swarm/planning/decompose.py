"""The tools with which a model plans."""

import json
from collections.abc import Sequence

from hive.errors import require_text
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from swarm.skills import skill_files

MAX_TASK = 50_000

_PROMPT = """\
You are the architect. Plan this task for workers who each see only their own subtask, in their own copy \
of the repository. Read the code first. Change nothing.

## Task
{task}
{context}
## Strategy: {strategy}
{guidance}

{advice}

## Rules
- Split only work that is independent. A small or tightly coupled task is best left whole, as one subtask.
- Fix the interfaces first: write names, signatures and formats into each description that relies on them, \
or put shared code in a subtask that the others depend on.
- List in `files` all that a subtask creates, changes or deletes, its tests too. Paths are relative to the \
repository root, and globs work. A change outside them is rejected.
- Subtasks that could run together must not share a file. Give overlapping work to one worker.
- Every subtask changes at least one file, and leaves the project's checks passing by itself.
- Two to four subtasks at a time work best.
{gates}{skills}
## Answer
End with one JSON object like this. `dependencies` are 0-based indexes of other subtasks.
{example}
"""


def planner_brief(
    store: Store, task: str, context: str, strategy: str | None, gates: Sequence[str]
) -> Result:
    from learning.tools import STRATEGIES, advise
    from swarm.planning.plan import planner_schema

    advice = advise(store, task, strategy)
    subtask = {"title": "...", "description": "...", "files": ["..."], "dependencies": []}
    example = {
        "epic": {"title": "...", "description": "..."},
        "strategy": advice.strategy,
        "acceptance": ["what must be true at the end"],
        "gates": [],
        "subtasks": [subtask | {"estimated_complexity": 3, "category": "quick"}],
    }
    checks = "".join(f"  - {gate}\n" for gate in gates)
    skills = ", ".join(sorted(skill_files(store.repo))[:50])
    name_them = "If the task is to make one of these pass, copy it into `gates`."
    prompt = _PROMPT.format(
        task=task,
        context=context and f"\n## Context\n{context}\n",
        strategy=advice.strategy,
        guidance=STRATEGIES[advice.strategy],
        advice=advice.text,
        gates=checks and f"- The project's checks run at every merge. {name_them}\n{checks}",
        skills=skills and f"- A subtask may list, in `skills`, some of these: {skills}\n",
        example=json.dumps(example),
    )
    return {
        "prompt": prompt,
        "strategy": advice.strategy,
        "suggested_files": advice.suggested_files,
        "avoid": advice.avoid,
        "expected_schema": planner_schema(),
    }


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
