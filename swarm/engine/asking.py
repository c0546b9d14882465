"""Asking a planner or reviewer, and reading its answer."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from hive.store import Store
from swarm.agents import OnAction
from swarm.engine import prompts
from swarm.executors import schemas
from swarm.executors.base import Assignment, Executor, Result
from swarm.executors.reports import planners_reply, review_report
from swarm.model.workflow import Build
from swarm.planning.decompose import planner_brief
from swarm.planning.validate import check_answer
from swarm.prompts import render, section
from swarm.records.record import Record
from swarm.workspace.patches import patch_for_reading

MAX_PATCH = 40_000
MAX_VERIFIERS_PATCH = 9_000  # it judges the code as it is, and only needs to know where to look


def asking(
    record: Record, executor: Executor, assignment: Assignment, stop: threading.Event, on_action: OnAction
) -> Callable[[], Result]:
    """Read the record now, and return the slow part, which runs in a thread."""
    run, task, repo = record.run, record.tasks[assignment.task], record.repo
    faults = section("Your last answer was refused. Answer again, in full", task.feedback)
    follow_up = section("From the person who runs this", task.guidance) + faults

    def result_of(prompt: str, schema: schemas.Schema) -> Result:
        return executor.attempt(
            replace(assignment, prompt=prompt + faults, follow_up=follow_up, schema=schema), stop, on_action
        )

    if span := task.reads:
        values, is_about_tests = prompts.reviewers_values(record, task), task.step == "test review"
        criteria = 1 if is_about_tests else len(task.criteria)
        most = MAX_VERIFIERS_PATCH if task.checks == ["acceptance"] else MAX_PATCH
        wants_findings = not criteria or not (is_about_tests or values["checks"] == ["acceptance"])

        def review() -> Result:
            patch = patch_for_reading(repo.root, span.since, span.at, most)
            result = result_of(
                render(repo, "test_reviewer" if is_about_tests else "reviewer", patch=patch, **values),
                schemas.for_reviewer(findings=wants_findings, criteria=bool(criteria)),
            )
            try:
                result.report = review_report(result.reply.text, criteria)
            except ValueError as error:
                result.problem = f"Its report is malformed: {error}"
            return result

        return review

    goal, context = run.goal, prompts.planners_context(record, task)
    gates = [gate.command for gate in run.gates if not gate.not_run]
    may_answer = bool(run.workflow.find(Build))

    def plan() -> Result:
        with closing(Store(repo)) as store:
            brief = planner_brief(store, goal, context, None, gates, may_answer=may_answer)
            result = result_of(brief["prompt"], schemas.for_planner(may_answer=may_answer))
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
