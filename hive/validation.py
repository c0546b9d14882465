"""Plain words for what pydantic rejects."""

import json
from collections.abc import Collection, Mapping
from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hive.errors import Refusal, did_you_mean

MAX_FAULTS = 1_000


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def check_table(table: object, kind: type, where: str) -> None:
    """Refuse a table of a config file that does not fit the dataclass `kind`."""
    # In strict mode, only JSON may give a dataclass as a table and a tuple as a list.
    text = json.dumps(table, default=lambda date: None)  # no key takes a date
    try:
        adapter(kind).validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        known = [field.name for field in fields(kind)]
        raise Refusal("invalid", f"{' '.join(faults(error, known))} Fix it under {where}.") from None


def faults(error: ValidationError, known: Collection[str] = ()) -> list[str]:
    """One sentence per fault, up to a limit. `known` are the keys to offer in place of an unknown one."""
    found = error.errors(include_url=False, include_context=False, include_input=False)
    return [in_words(fault, known) for fault in found[:MAX_FAULTS]]


def in_words(fault: Mapping[str, Any], known: Collection[str]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    where = "".join(parts).lstrip(".")
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        if (key := str(fault["loc"][-1])) in known:
            return f"{where} is not a known key at that level."
        return f"{where} is not a known key.{did_you_mean(key, known)}"
    if fault["type"].startswith("missing"):
        return f"{where} is missing."
    said = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{where}: {said}." if where else f"{said}."
