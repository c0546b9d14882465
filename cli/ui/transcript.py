"""A worker's output, for a person to read. Agent clients print JSON events, each in a shape of its own."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from hive.tool import Result
from swarm.api.inspection import log_tail

MAX_BYTES = 200_000
MAX_VALUE = 2_000
OUTPUT_SECONDS = 0.1  # between looks at a log that may still grow
_MARKS = {
    **dict.fromkeys(("text", "content", "message", "output", "aggregated_output", "result", "error"), ""),
    "command": "$ ",
    **dict.fromkeys(("file_path", "filePath", "path", "pattern", "url"), "→ "),
}


def transcript(log: Path, *, raw: bool) -> Result:
    text, is_cut = log_tail(log, MAX_BYTES)
    lines = click.unstyle(text).split("\n")
    if is_cut and len(lines) > 2:
        del lines[0]
    shown = lines if raw else _in_words(lines)
    return {"text": "\n".join(shown).strip("\n"), "is_cut": is_cut, "file": str(log)}


def _in_words(lines: list[str]) -> list[str]:
    """A client tells of a call when it starts and again when it ends, and the second time is left out."""
    shown: list[str] = []
    before: list[str] = []
    for line in lines:
        if (said := _said_in(line)) is None:
            shown.append(line)
        elif said:
            shown += [part for part in said if part not in before]
            before = said
    return shown


def _said_in(line: str) -> list[str] | None:
    """None if the line is no event."""
    with suppress(ValueError, RecursionError):
        event = json.loads(line) if line.startswith("{") else {}
        if "type" in event or "jsonrpc" in event:
            return [] if event.get("type") == "system" else list(dict.fromkeys(_texts(event)))
    return None


def _texts(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _texts(part, name)
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part, key)
    elif isinstance(value, str) and key in _MARKS and (text := value.strip()):
        yield f"{_MARKS[key]}{text[:MAX_VALUE]}{' […]' if len(text) > MAX_VALUE else ''}"
