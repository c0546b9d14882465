"""Looking back on a run: how it went, and what to do differently."""

from collections import Counter
from collections.abc import Iterator

from hive.session import Session
from hive.tool import Result, tool
from swarm.api.summary import summarise
from swarm.project.analysis import by_model, critical_path, last_moment
from swarm.records.record import Record

MAX_LISTED = 30

# The ways of losing an attempt that a better plan or set-up would have avoided.
_ADVICE = {
    "conflict": "met a merge conflict. Give work on the same files to one subtask.",
    "out_of_scope": "changed files outside their own. List those files in the plan.",
    "no_change": "changed nothing. Say in each subtask which change is wanted.",
    "changed_tests": "changed what tests expect. Where that is wanted, set changes_tests in the plan.",
    "timeout": "ran out of time. Split those subtasks, or raise --timeout.",
    "over_budget": "reached the budget of one attempt. Split those subtasks.",
    "provider_fault": "found the provider down. Give that tier a fallback with `swarm models`.",
    "client_fault": "could not run their agent. See `swarm doctor`.",
    "replan": "found the plan wrong. Say more about the task, or give the planner a stronger model.",
    "blocked": "stopped to ask. Settle such questions first, with `swarm ideation plan`.",
}
_NO_LOSS = ("merged", "cancelled", "steered", "declined", "partial", "message_refused")


def _lessons(record: Record, lost: Counter[str], path: list[str]) -> Iterator[str]:
    for ending, count in lost.most_common():
        said = _ADVICE.get(
            ending, f"were sent back ({ending.replace('_', ' ')}). See `swarm orchestrate logs`."
        )
        yield f"{count} attempt(s) {said}"
    for gate in record.run.gates:
        if gate.flaky_tests:
            yield f"`{gate.command}` is flaky. Mend it, since every merge waits for it."
    if not record.run.gates:
        yield "Nothing checked the work. Name a gate in swarm.toml."
    if len(record.subtasks) > 2 and record.subtasks.keys() <= set(path):
        yield "The subtasks ran one after another. Fix the interfaces first, so that they need not wait."


@tool("project retrospect", "all", slow=True, positional=("run",))
def project_retrospect(session: Session, run: str | None = None) -> Result:
    """Look back on a run: where its time and money went, and what to do differently.

    Args:
        run: By default, the latest.

    Example:
        swarm project retrospect
    """
    record = Record.find(session.store, run)
    summary, until = summarise(record), last_moment(record)
    path = critical_path(record, until)
    attempts = [turn for task in record.subtasks.values() for turn in task.attempts]
    lost = Counter(str(turn.ending) for turn in attempts if turn.ending and turn.ending not in _NO_LOSS)
    merged = record.with_status("merged")
    tries = Counter(turn.task for turn in attempts)
    titles = {id: task.title if task.kind == "change" else task.step for id, task in record.tasks.items()}
    return {
        **{key: summary[key] for key in ("run", "status", "goal", "cost_usd")},
        "seconds": round(until - record.run.created, 1),
        "worked_seconds": round(sum((turn.ended or until) - turn.started for turn in record.attempts), 1),
        "subtasks": len(record.subtasks),
        "merged": len(merged),
        "first_try": sum(tries[subtask.id] == 1 for subtask in merged),
        "critical_path": [
            {
                "title": titles.get(turn.task, turn.task),
                "seconds": round((turn.ended or until) - turn.started, 1),
            }
            for turn in path[:MAX_LISTED]
        ],
        "models": by_model(record.attempts)[:MAX_LISTED],
        "lessons": list(_lessons(record, lost, [turn.task for turn in path])),
        "remaining": summary.get("remaining", [])[:MAX_LISTED],
    }
