"""Finding the JSON in what a model wrote: among prose, in a code fence, or inside a JSON string."""

import json
import re
from contextlib import suppress
from typing import Any

MAX_FALSE_STARTS = 200
MAX_WRAPPERS = 3

_START = re.compile(r'\{\s*"|"\{(?>\\[nrt]|\s)*+\\"')
# Models put real line breaks in strings. NaN would pass any range, so it is read as null.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def find_object(text: str, key: str, wrappers: int = MAX_WRAPPERS) -> dict[str, Any] | None:
    """The last object that has `key`. Raises ValueError if the last try at one is broken JSON."""
    found: dict[str, Any] | None = None
    broken: ValueError | None = None
    false_starts = position = 0
    mention = re.compile(rf'"{re.escape(key)}\\*"\s*:', re.IGNORECASE)
    while false_starts < MAX_FALSE_STARTS and (start := _START.search(text, position)):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except ValueError as error:
            false_starts += 1
            position = max(getattr(error, "pos", 0), start.end())
            if mention.search(text, start.start()):
                broken = error
        else:
            if inside := _within(value, key, wrappers):
                found, broken = inside, None
    if broken:
        raise broken
    if found is None and wrappers and text.lstrip().startswith('"'):
        with suppress(json.JSONDecodeError):  # the whole answer, prose and all, as one JSON string
            return _within(_DECODER.decode(text), key, wrappers)
    return found


def _within(value: Any, key: str, wrappers: int) -> dict[str, Any] | None:
    if isinstance(value, dict) and any(name.lower() == key for name in value):
        return value
    if not wrappers:
        return None
    if isinstance(value, str):
        return find_object(value, key, wrappers - 1)
    inner = value.values() if isinstance(value, dict) else ()
    return next(filter(None, (_within(part, key, wrappers - 1) for part in inner)), None)


def tidy(value: Any, depth: int = 4) -> Any:
    """Keys in lower case, and nulls left out. Half of a surrogate pair, which cannot be stored, is a "?"."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if depth and isinstance(value, dict):
        return {tidy(key.lower()): tidy(part, depth - 1) for key, part in value.items() if part is not None}
    if depth and isinstance(value, list):
        return [tidy(part, depth - 1) for part in value]
    return value
