"""Asking a planner or reviewer, and reading its answer.

Each function reads the record at once, and returns the slow part, which runs in a thread.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from hive.store import Store
from swarm.engine import prompts
from swarm.executors import schemas
from swarm.executors.base import Assignment, AttemptResult
from swarm.executors.reports import planners_reply, review_report
from swarm.model.task import Span, Task
from swarm.model.workflow import Build
from swarm.planning.decompose import planner_brief
from swarm.planning.validate import check_answer
from swarm.prompts import render, section
from swarm.records.record import Record
from swarm.workspace.patches import patch_for_reading

REFUSED = "Your last answer was refused. Answer again, in full"
MAX_PATCH = 40_000
MAX_VERIFIERS_PATCH = 9_000  # it judges the code as it is, and only needs to know where to look

TakeTurn = Callable[
    [str, schemas.JsonSchema], AttemptResult
]  # one turn of an agent, from a prompt and its answer's schema


def turn_of(task: Task, assignment: Assignment, attempt: Callable[[Assignment], AttemptResult]) -> TakeTurn:
    faults = section(REFUSED, task.feedback)
    follow_up = section("From the person who runs this", task.guidance) + faults
    return lambda prompt, schema: attempt(
        replace(assignment, prompt=prompt + faults, follow_up=follow_up, schema=schema)
    )


def reviewing(record: Record, task: Task, span: Span, turn: TakeTurn) -> Callable[[], AttemptResult]:
    repo, values, criteria = record.repo, prompts.reviewers_values(record, task), len(task.criteria)
    template = "reviewer" if task.checks else "test_reviewer"
    most = MAX_VERIFIERS_PATCH if task.checks == ["acceptance"] else MAX_PATCH
    wants_findings = not criteria or any(check != "acceptance" for check in task.checks)

    def review() -> AttemptResult:
        patch = patch_for_reading(repo.root, span.since, span.at, most)
        result = turn(
            render(repo, template, patch=patch, **values),
            schemas.for_reviewer(findings=wants_findings, criteria=bool(criteria)),
        )
        try:
            result.report = review_report(result.reply.text, criteria)
        except ValueError as error:
            result.problem = f"Its report is malformed: {error}"
        return result

    return review


def planning(record: Record, task: Task, turn: TakeTurn) -> Callable[[], AttemptResult]:
    return planning_with(
        record, prompts.planners_context(record, task), turn, may_answer=bool(record.run.workflow.find(Build))
    )


def planning_with(
    record: Record, context: str, turn: TakeTurn, *, may_answer: bool
) -> Callable[[], AttemptResult]:
    repo, goal = record.repo, record.run.goal
    gates = record.run.gate_commands

    def plan() -> AttemptResult:
        with closing(Store(repo)) as store:
            brief = planner_brief(store, goal, context, None, gates, may_answer=may_answer)
            result = turn(brief["prompt"], schemas.for_planner(may_answer=may_answer))
            if may_answer and (report := planners_reply(result.reply.text)):
                return replace(result, report=report)
            checked = check_answer(store, result.reply.text)
        if checked.plan and not checked.errors:
            result.report.plan, result.warnings = (
                {"strategy": brief["strategy"]} | checked.plan.as_json(),
                checked.warnings,
            )
        result.problem = "\n".join(checked.errors)
        return result

    return plan
