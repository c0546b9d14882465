"""Plain words for what pydantic rejects."""

import json
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from hive.errors import Refusal, did_you_mean

MAX_FAULTS = 1_000

T = TypeVar("T")


def checked_table(table: object, kind: type[T], where: str) -> T:
    """A table of a config file as the dataclass `kind`."""
    # In strict mode, only JSON may give a dataclass as a table and a tuple as a list.
    text = json.dumps(table, default=str)
    try:
        return cast(T, _adapter_for(cast(Any, kind)).validate_json(text, strict=True, extra="forbid"))
    except ValidationError as error:
        known = [field.name for field in fields(cast(Any, kind))]
        raise Refusal("invalid", f"{' '.join(faults(error, known))} Fix it under {where}.") from None


@cache
def _adapter_for(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def faults(error: ValidationError, known: Iterable[str] = ()) -> list[str]:
    """One sentence per fault, up to a limit. `known` are the keys to offer in place of an unknown one."""
    found = []
    for fault in error.errors(include_url=False, include_context=False, include_input=False)[:MAX_FAULTS]:
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(
            "."
        )
        if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            found.append(f"{where} is not a known key.{did_you_mean(str(fault['loc'][-1]), known)}")
        elif fault["type"].startswith("missing"):
            found.append(f"{where} is missing.")
        else:
            said = fault["msg"].removeprefix("Value error, ").rstrip(".")
            found.append(f"{where}: {said}." if where else f"{said}.")
    return found
