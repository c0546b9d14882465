"""The answer that a workflow file expects of an agent: its schema, an example, and what is wrong with one."""

import json
from typing import Any

from swarm.planning.answers import find_object, tidy

JsonSchema = dict[str, Any]
NAMED = ("text", "findings", "criteria", "plan")
MAX_DEPTH = 20
MAX_FAULTS = 10
MAX_BYTES = 200_000
TEXT = {"answer": "your whole answer, in Markdown"}


def ranking(candidates: int) -> dict[str, Any]:
    number = {"type": "integer", "minimum": 0, "maximum": candidates - 1}
    return {
        "ranking": {
            "type": "array",
            "items": number,
            "minItems": 1,
            "description": "every number, best first",
        },
        "reason": {"type": "string", "default": "", "description": "what decided it"},
    }


def schema_of(shape: Any) -> JsonSchema:
    """A string describes a text, and a list its items. A table with `type` or `enum` is JSON Schema."""
    match shape:
        case str():
            return {"type": "string", "minLength": 1, "description": shape}
        case [item]:
            return {"type": "array", "items": schema_of(item)}
        case {"type": "array", "items": item}:
            return dict(shape, items=schema_of(item))
        case {"type": "string" | "number" | "integer" | "boolean" | "array" | "object"}:
            return dict(shape)
        case {"enum": list(words)}:
            return dict(shape, type="string") if all(isinstance(word, str) for word in words) else dict(shape)
        case dict() if shape:
            parts = {key.lower(): schema_of(part) for key, part in shape.items()}
            required = [key for key, part in parts.items() if "default" not in part]
            return {"type": "object", "properties": parts, "required": required}
    raise ValueError(f"{shape!r} is not a description, a list of one, or a table")


def why_unusable(shape: dict[str, Any]) -> str:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        schema = schema_of(shape)
        Draft202012Validator.check_schema(schema)
        if '"$ref":' in json.dumps(schema):  # it could name an address to fetch
            return "$ref is not supported"
    except SchemaError as error:
        return str(error.message)
    except (ValueError, TypeError) as error:
        return str(error)
    return "" if schema.get("properties") else "it must be a table of the answer's keys"


def example_of(schema: JsonSchema) -> str:
    """On one line, and not valid JSON, so that an agent that prints its prompt has not answered."""
    if "properties" in schema:
        parts = (f'"{key}": {example_of(part)}' for key, part in schema["properties"].items())
        return f"{{{', '.join(parts)}}}"
    limits = [f"{word} {schema[key]}" for key, word in _LIMITS if key in schema]
    kind = " | ".join(map(json.dumps, schema["enum"])) if "enum" in schema else schema.get("type", "any")
    notes = [*limits, *filter(None, [schema.get("description")])]
    if "items" in schema:
        return f"[{example_of(schema['items'])}, ...{''.join(f' ({note})' for note in notes)}]"
    return f"<{', '.join([kind, *notes])}>"


_LIMITS = (("minimum", "from"), ("maximum", "to"), ("minItems", "at least"), ("maxItems", "at most"))


def read_answer(schema: JsonSchema, text: str) -> dict[str, Any]:
    """Raises ValueError, with all that is wrong. Keys that the schema does not have are dropped."""
    from jsonschema import Draft202012Validator

    keys = schema.get("required") or list(schema["properties"])
    found = next(filter(None, (find_object(text, key) for key in keys)), None)
    if found is None and schema.get("required"):
        raise ValueError(f'It has no JSON object with "{keys[0]}".')
    data: dict[str, Any] = _fitted(schema, tidy(found or {}, MAX_DEPTH))
    if len(json.dumps(data)) > MAX_BYTES:
        raise ValueError(f"It is over {MAX_BYTES:,} characters. Shorten it.")
    errors = Draft202012Validator(schema).iter_errors(data)
    if faults := [f"{error.json_path.removeprefix('$.')}: {error.message[-300:]}." for error in errors]:
        raise ValueError(" ".join(faults[:MAX_FAULTS]))
    return data


def _fitted(schema: JsonSchema, value: Any) -> Any:
    if isinstance(value, dict) and "properties" in schema:
        parts = schema["properties"]
        defaults = {key: part["default"] for key, part in parts.items() if "default" in part}
        return defaults | {key: _fitted(part, value[key]) for key, part in parts.items() if key in value}
    if isinstance(value, list) and "items" in schema:
        return [_fitted(schema["items"], item) for item in value]
    if isinstance(value, float) and schema.get("type") == "integer" and value.is_integer():
        return int(value)  # JSON Schema lets 3.0 pass, but it could be no index or count
    if isinstance(value, str):
        text = value.replace("\0", "").strip()
        return next((word for word in schema.get("enum", ()) if str(word).lower() == text.lower()), text)
    return value
