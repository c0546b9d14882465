"""The JSON Schema of each role's answer. Each is one object, since no client takes a choice at the top."""

from typing import Any

from swarm.executors.reports import Criteria, Findings, PlannersAnswer, WorkersReport
from swarm.planning.plan import planner_schema, trimmed

JsonSchema = dict[str, Any]


def for_worker() -> JsonSchema:
    return {**trimmed(WorkersReport.model_json_schema()), "required": ["status"]}


def for_reviewer(*, findings: bool, criteria: bool) -> JsonSchema:
    asked = [model for model, is_asked in ((Findings, findings), (Criteria, criteria)) if is_asked]
    return _joined([trimmed(model.model_json_schema()) for model in asked])


def for_planner(*, may_answer: bool) -> JsonSchema:
    plan = planner_schema()
    del plan["properties"]["strategy"]  # It is chosen for the planner.
    if not may_answer:
        return _joined([plan])
    worker = for_worker()["properties"]
    question = {key: worker[key] for key in ("reason", "options", "recommendation")}
    question["status"] = {"type": "string", "enum": ["blocked"], "description": "Only to ask the person."}
    answer = trimmed(PlannersAnswer.model_json_schema())
    return _joined([plan, answer, {"properties": question}]) | {"required": []}


def _joined(schemas: list[JsonSchema]) -> JsonSchema:
    return {
        "type": "object",
        "properties": {name: part for each in schemas for name, part in each["properties"].items()},
        "required": [name for each in schemas for name in each.get("required", ())],
        "$defs": {name: part for each in schemas for name, part in each.get("$defs", {}).items()},
    }
