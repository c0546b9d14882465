"""The prompt with which a model plans."""

import json
from collections.abc import Sequence

from hive.store import Store
from hive.tool import Result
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
