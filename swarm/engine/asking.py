"""Asking a planner or reviewer, and reading its answer. This runs in a thread, since both take time."""

import threading
from contextlib import closing
from dataclasses import replace

from hive.repo import Repo
from hive.store import Store
from swarm.agents import OnAction
from swarm.engine import prompts
from swarm.executors.base import Assignment, Executor, Result
from swarm.executors.reports import review_report, test_review_report
from swarm.model.run import Run
from swarm.model.task import Task
from swarm.model.workflow import Plan
from swarm.planning.decompose import planner_brief
from swarm.planning.validate import check_answer
from swarm.workspace.patches import patch_for_reading


def ask(
    executor: Executor,
    repo: Repo,
    run: Run,
    task: Task,
    assignment: Assignment,
    stop: threading.Event,
    on_action: OnAction,
) -> Result:
    """`run` and `task` are copies, which the runner's loop does not touch."""

    def result_of(prompt: str) -> Result:
        faults = prompts.section("Your last answer was refused. Answer again, in full", task.feedback)
        return executor.attempt(
            replace(assignment, prompt=f"{prompt}\n{faults}", follow_up=faults), stop, on_action
        )

    if task.reads:
        result = result_of(
            prompts.review(run, task, patch_for_reading(repo.root, task.reads.since, task.reads.at))
        )
        read = test_review_report if task.step == "test review" else review_report
        try:
            result.report = read(result.reply.text)
        except ValueError as error:
            result.problem = f"Its report is malformed: {error}"
        return result

    red = [f"`{gate.command}` fails now:\n{gate.output[-1500:]}" for gate in run.gates if gate.green is False]
    context = "\n\n".join(filter(None, [(run.workflow.find(Plan) or Plan()).instructions, *red]))
    with closing(Store(repo)) as store:
        brief = planner_brief(store, run.goal, context, run.strategy, [gate.command for gate in run.gates])
        result = result_of(brief["prompt"])
        checked = check_answer(store, result.reply.text)
    result.problem, result.warnings = "\n".join(checked.errors), [] if checked.errors else checked.warnings
    if checked.plan and not checked.errors:
        result.report.plan = {"strategy": brief["strategy"]} | checked.plan.as_json()
    return result
