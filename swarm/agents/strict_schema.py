"""OpenAI's strict form of JSON Schema, in which every key is required and null stands for one left out."""

import json
from typing import Any


def as_strict(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(as_strict, schema))
    if not isinstance(schema, dict):
        return schema
    strict = {key: as_strict(part) for key, part in schema.items() if key != "properties"}
    if "properties" not in schema:
        return strict
    required = schema.get("required", ())
    properties = {
        name: as_strict(part if name in required else _or_null(part))
        for name, part in schema["properties"].items()
    }
    return strict | {"properties": properties, "required": list(properties), "additionalProperties": False}


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    null = {"type": "null"}
    return schema if null in schema.get("anyOf", ()) else {"anyOf": [schema, null]}


def without_nulls(answer: str) -> str:
    """An answer to a strict schema, as it would be for the schema that it was made from."""
    try:
        data = json.loads(answer, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v is not None})
    except (ValueError, RecursionError):  # The provider ignored the schema.
        return answer
    return json.dumps(data, ensure_ascii=False)
