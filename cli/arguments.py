"""Checking the JSON arguments of a tool, and describing them to a model in few bytes."""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from cli.signature import AGENT_NAME, Parameter, parameters_of
from hive.errors import Refusal
from hive.tool import Tool

if TYPE_CHECKING:
    from pydantic import BaseModel

# Prompts written for swarm-tools pass these. We find the project from the working folder.
IGNORED = ("project_key", "project_path")
MAX_VALUES = 100_000  # to find a fault in each of more would stall a server


@cache
def _fields(tool: Tool) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in parameters_of(tool)}


@cache
def _model(tool: Tool) -> "type[BaseModel]":
    from pydantic import ConfigDict, create_model

    fields: dict[str, Any] = {
        name: (field.type, ... if field.required else field.default) for name, field in _fields(tool).items()
    }
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    return create_model(tool.name, __config__=config, **fields)


def checked(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the function's types. A null counts as left out, and a choice may be in any case."""
    _require_few(arguments)
    fields = _fields(tool)
    given = {}
    for name, value in arguments.items():
        if value is None or name in IGNORED or (name == AGENT_NAME and name not in fields):
            continue
        is_choice = isinstance(value, str) and name in fields and get_origin(fields[name].type) is Literal
        given[name] = value.lower() if is_choice else value
    # Importing pydantic would double the time of `swarm call`, and most calls give it nothing to do.
    is_whole = all(name in given for name, field in fields.items() if field.required)
    if not (is_whole and all(name in fields and _is_exact(given[name], fields[name].type) for name in given)):
        given = _validated(tool, given)
    caller = arguments.get(AGENT_NAME)  # a tool that does not act still says whose mail to mention
    return ({AGENT_NAME: caller} if isinstance(caller, str) else {}) | given


def _require_few(arguments: dict[str, Any]) -> None:
    values: list[Any] = [arguments]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_VALUES:
            raise Refusal("too_large", f"The arguments hold over {MAX_VALUES:,} values. Send fewer at once.")


def _is_exact(value: Any, wanted: Any) -> bool:
    """True only if validation would return the value as it is."""
    if type(value) is list:
        return wanted == list[str] and all(_is_exact(item, str) for item in value)
    if type(value) is str:
        is_choice = get_origin(wanted) is Literal and value in get_args(wanted)
        return is_choice or (wanted is str and value.isascii())
    return wanted in (int, bool) and type(value) is wanted


def _validated(tool: Tool, given: dict[str, Any]) -> dict[str, Any]:
    from pydantic import ValidationError

    from hive.validation import faults

    try:
        valid = _model(tool).model_validate(given)
    except ValidationError as error:
        said, takes = " ".join(faults(error, _fields(tool))[:10]), ", ".join(_fields(tool))
        raise Refusal("invalid", f"{said} {tool.name} takes: {takes or 'no arguments'}.") from None
    return {name: getattr(valid, name) for name in given}


def schema_of(tool: Tool) -> dict[str, Any]:
    fields = _fields(tool)
    schema: dict[str, Any] = {"type": "object"}
    if required := [name for name, field in fields.items() if field.required]:
        schema["required"] = required
    return schema | {"properties": {name: _shape_of(field.type) for name, field in fields.items()}}


@cache
def _shape_of(wanted: Any) -> dict[str, Any]:
    """By type, of which there are few: a model for each tool would slow every server's start."""
    from pydantic import TypeAdapter

    schema = TypeAdapter(wanted).json_schema()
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
