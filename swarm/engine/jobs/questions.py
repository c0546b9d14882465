"""An agent's turn for an `ask` or a `vote`: its prompt, the cache, and checking what it answers."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from swarm.engine import asking, prompts
from swarm.engine.jobs.cache import AnswerCache
from swarm.engine.jobs.citations import false_citations
from swarm.engine.jobs.tools import AttemptTools
from swarm.executors import schemas
from swarm.executors.base import Assignment, AttemptResult
from swarm.executors.reports import review_report
from swarm.model.attempt import Report, Verdict
from swarm.model.job import Job, Shown
from swarm.model.task import Task
from swarm.prompts import render
from swarm.records.record import Record
from swarm.workflows import answers
from swarm.workflows.expressions import Fault, evaluate
from swarm.workspace.patches import patch_for_reading

MAX_SHOWN = 120_000  # characters of patches, in one prompt
MAX_FAULTS = 10


def answering(
    record: Record, task: Task, job: Job, assignment: Assignment, tools: AttemptTools
) -> Callable[[], AttemptResult]:
    job, repo, criteria, root = deepcopy(job), record.repo, list(task.criteria), tools.context.root
    cache = AnswerCache(
        repo, job, tools.attempt, tools.context.secrets.mask, is_fresh=record.run.workflow.is_fresh
    )
    turn = asking.turn_of(task, replace(assignment, base=str(job.at)), cache.attempt)
    values = {
        "goal": prompts.goal_of(record),
        "guidance": prompts.guidance_for(record),
        "prompt": task.brief.notes,
    }
    schema = _schema(job)

    def ask() -> AttemptResult:
        shown = [(each.title, _text_of(root, each, len(job.shown))) for each in job.shown]
        is_own = job.answer not in ("findings", "criteria")
        told = {
            "answer": job.answer,
            "example": answers.example_of(schema) if is_own else "",
            "cites": job.cites,
        }
        result = turn(render(repo, "ask", shown=shown, criteria=criteria, **values, **told), schema)
        try:
            result.report.data = _read(job, schema, criteria, result.reply.text)
        except ValueError as error:
            result.problem = f"Its answer cannot be used. {error}"
        return result

    asked = (
        asking.planning_with(record, task.brief.notes, turn, may_answer=False)
        if job.answer == "plan"
        else ask
    )

    def answer() -> AttemptResult:
        result = asked()
        if result.report.plan:  # a later step decides what becomes of it
            result.report = Report(data=result.report.plan)
        if result.reply.ending == "finished" and not result.problem:
            faults = [*_unmet(job, result.report.data), *false_citations(root, job, result.report.data)]
            result.problem = " ".join(faults[:MAX_FAULTS])
        return cache.settle(result)

    return answer


def _schema(job: Job) -> schemas.JsonSchema:
    if job.answer in ("findings", "criteria"):
        return schemas.for_reviewer(findings=job.answer == "findings", criteria=job.answer == "criteria")
    if job.answer == "ranking":
        return answers.schema_of(answers.ranking(len(job.shown)))
    return answers.schema_of(job.answer if isinstance(job.answer, dict) else answers.TEXT)


def _read(job: Job, schema: schemas.JsonSchema, criteria: list[str], text: str) -> dict[str, Any]:
    if job.answer == "findings":
        findings = [asdict(each) | {"text": each.describe()} for each in review_report(text, 0).findings]
        return {
            "findings": findings,
            "blocking": [each for each in findings if each["severity"] == "blocking"],
        }
    if job.answer == "criteria":
        given = {verdict.index: verdict for verdict in review_report(text, len(criteria)).verdicts}
        verdicts = [
            asdict(given.get(at, Verdict(at))) | {"criterion": each} for at, each in enumerate(criteria)
        ]
        unmet = [each for each in verdicts if each["verdict"] != "met"]
        return {"criteria": verdicts, "unmet": unmet, "met": len(verdicts) - len(unmet)}
    data = answers.read_answer(schema, text)
    if job.answer == "ranking":
        data["ranking"] = list(dict.fromkeys(map(int, data["ranking"])))  # nobody votes twice
    return data


def _unmet(job: Job, answer: dict[str, Any]) -> list[str]:
    holds = partial(evaluate, values=job.facts | {"answer": answer})
    try:
        return [said for rule, said in job.require.items() if not holds(rule)]
    except Fault as fault:
        return [f"Its answer could not be checked. {fault}"]


def _text_of(root: Path, shown: Shown, among: int) -> str:
    most = min(MAX_SHOWN // among, asking.MAX_PATCH)
    patch = patch_for_reading(root, shown.since, shown.at, most) if shown.since and shown.at else ""
    return "\n\n".join(filter(None, [shown.text, patch]))
