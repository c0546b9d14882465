"""The steps in which workers change files: drafts, which are only kept, and subtasks, which merge."""

import re
from typing import Any

from swarm.model.task import Kind, Task
from swarm.model.workflow import ByWorkers, Change, Draft, RunPlans
from swarm.workflows.asks import agent_for
from swarm.workflows.decisions import AdoptPlan
from swarm.workflows.expressions import Fault
from swarm.workflows.scope import Scope

MAX_TITLE = 120


def draft(step: Draft, scope: Scope) -> Any:
    def make(own: Scope) -> Task:
        task = _task(step, "draft", own, tests=step.tests, partial=step.partial)
        task.max_attempts = step.attempts or scope.state.run.workflow.attempts
        return task

    return scope.fan_out(step, make, _value, at_least=step.at_least)


def change(step: Change, scope: Scope) -> Any:
    def make(own: Scope) -> Task:
        task, start = _task(step, "change", own), own.draft(own.evaluate(step.start))
        task.brief.files, task.brief.test_first = list(step.files), step.test_first
        task.max_attempts, task.brief.private = step.attempts, step.private
        if start:  # a gate that was red for the fault, and stood in for a new test
            task.brief.verify = start.report.data.get("red_gate")
        if not step.prompt:
            if start is None:
                raise Fault(f"`{step.start}` gives no draft to merge.")
            # An agent that mended it would undo the choice that was made, so by default none does.
            task.by_hand, task.max_attempts, task.brief.notes = True, step.attempts or 1, start.brief.notes
        return task

    return scope.fan_out(step, make, _value)


def run_plans(step: RunPlans, scope: Scope) -> None:
    def joined() -> AdoptPlan:
        subtasks: list[dict[str, Any]] = []
        for plan in plans:
            if not (isinstance(plan, dict) and "subtasks" in plan):
                raise Fault(f"`{step.plans}` is not a list of plans.")
            first = len(subtasks)
            for each in plan["subtasks"]:
                needs = [first + at for at in each.get("dependencies", ())]
                needs += [
                    at
                    for at, other in enumerate(plan["subtasks"], first)
                    if other.get("batch", 0) < each.get("batch", 0)
                ]
                subtasks.append(each | {"dependencies": sorted({*needs}), "batch": None})
        run = scope.state.run
        whole = {
            key: [part for plan in plans for part in plan.get(key, ())] for key in ("acceptance", "gates")
        }
        whole["acceptance"] = list(dict.fromkeys([*run.acceptance, *whole["acceptance"]]))
        return AdoptPlan(key, {"epic": title_of(run.goal), "subtasks": subtasks, **whole})

    key, plans = scope.key_of(step), scope.listed(step.plans)
    if plans:
        scope.note(key, joined)


def title_of(task: str) -> str:
    """Its first sentence, since a title stands in every line of the log."""
    sentence = re.split(r"(?<=\w\w[.?!])\s+(?=[A-Z])", task.strip().splitlines()[0], maxsplit=1)[0]
    return sentence if len(sentence) <= MAX_TITLE else f"{sentence[: MAX_TITLE - 3].rstrip()}..."


def plan_without_planner(task: str, *, split: bool) -> dict[str, Any]:
    parts = [line for line in task.splitlines() if line.strip()] if split else [task]
    return {
        "epic": title_of(task),
        "subtasks": [{"title": title_of(part), "description": part} for part in parts],
    }


def _task(step: ByWorkers, kind: Kind, scope: Scope, **job: Any) -> Task:
    start = scope.draft(scope.evaluate(step.start))
    task = scope.new_task(
        step,
        kind,
        scope.render(step.title) or (title_of(scope.state.run.goal) if kind == "change" else ""),
        scope.prompt(step.prompt),
        tier=step.tier,
        start=start.id if start else None,
        frozen=list(map(str, scope.listed(step.frozen))),
        **job,
    )
    task.route.agent = agent_for(step, scope)
    return task


def _value(task: Task) -> dict[str, Any]:
    report = task.report
    return {
        "id": task.id,
        "summary": report.reply,
        "changed": [] if task.was_declined else task.work.changed,
        "failure": report.data.get("failure", ""),
        "changed_tests": report.data.get("changed_tests", []),
        "by_agent": any(attempt.agent for attempt in task.attempts),
    }
