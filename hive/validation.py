"""Plain words for what pydantic rejects."""

from collections.abc import Iterable

from pydantic import ValidationError

from hive.errors import did_you_mean

MAX_FAULTS = 1_000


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
