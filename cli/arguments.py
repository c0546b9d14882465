"""Checking the JSON arguments of a tool, and describing them to a model in few bytes."""

from functools import cache
from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from cli.signature import AGENT_NAME, parameters_of
from hive.errors import Refusal
from hive.tool import Tool
from hive.validation import faults

# Prompts written for swarm-tools pass these. We find the project from the working folder.
IGNORED = ("project_key", "project_path")


@cache
def _model(tool: Tool) -> type[BaseModel]:
    fields: dict[str, Any] = {p.name: (p.type, ... if p.required else p.default) for p in parameters_of(tool)}
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    return create_model(tool.name, __config__=config, **fields)


def checked(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the function's types. A null counts as left out, and a choice may be in any case."""
    model = _model(tool)
    fields = model.__pydantic_fields__
    given = {}
    for name, value in arguments.items():
        if value is None or name in IGNORED or (name == AGENT_NAME and name not in fields):
            continue
        is_choice = (
            isinstance(value, str) and name in fields and get_origin(fields[name].annotation) is Literal
        )
        given[name] = value.lower() if is_choice else value
    try:
        valid = model.model_validate(given)
    except ValidationError as error:
        said = " ".join(faults(error, fields)[:10])
        raise Refusal(
            "invalid", f"{said} {tool.name} takes: {', '.join(fields) or 'no arguments'}."
        ) from None
    caller = arguments.get(AGENT_NAME)  # a tool that does not act still says whose mail to mention
    named = {AGENT_NAME: caller} if isinstance(caller, str) else {}
    return named | {name: getattr(valid, name) for name in given}


def schema_of(tool: Tool) -> dict[str, Any]:
    schema = _model(tool).model_json_schema()
    return _compact(schema, schema.get("$defs", {}))


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Inline references, which some providers reject, and drop what a model does not need."""
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    small: dict[str, Any] = {key: schema[key] for key in ("type", "enum", "required") if key in schema}
    if "anyOf" in schema:
        choices = [
            _compact(choice, definitions) for choice in schema["anyOf"] if choice.get("type") != "null"
        ]
        small = choices[0] if len(choices) == 1 else {"anyOf": choices}
    if "items" in schema:
        small["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        small["properties"] = {
            name: _compact(part, definitions) for name, part in schema["properties"].items()
        }
    return small
