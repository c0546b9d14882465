"""The prompt with which a model plans."""

from collections.abc import Sequence

from hive.store import Store
from hive.tool import Result
from swarm.prompts import render
from swarm.skills import skill_files

MAX_TASK = 50_000

_GUIDES = (
    "AGENTS.md",
    "CLAUDE.md",
    "CONTRIBUTING*",
    ".github/CONTRIBUTING*",
    ".github/copilot-instructions.md",
    "docs/[Cc][Oo][Nn][Tt][Rr][Ii][Bb]*",
)


def planner_brief(
    store: Store,
    task: str,
    context: str,
    strategy: str | None,
    gates: Sequence[str],
    *,
    may_answer: bool = False,
) -> Result:
    """With `may_answer`, the planner may reply with an answer or a question, in place of a plan."""
    from learning.tools import STRATEGIES, advise, usually_shared
    from swarm.planning.plan import planner_schema

    advice, root = advise(store, task, strategy), store.repo.root
    prompt = render(
        store.repo,
        "planner",
        task=task,
        context=context,
        guides=[str(path.relative_to(root)) for pattern in _GUIDES for path in sorted(root.glob(pattern))],
        suggested_files=advice.suggested_files,
        strategy=advice.strategy,
        guidance=STRATEGIES[advice.strategy],
        advice=advice.text,
        usually_shared=usually_shared(store.repo),
        gates=gates,
        skills=sorted(skill_files(store.repo))[:50],
        may_answer=may_answer,
    )
    return {
        "prompt": prompt,
        "strategy": advice.strategy,
        "suggested_files": advice.suggested_files,
        "avoid": advice.avoid,
        "expected_schema": planner_schema(),
    }
