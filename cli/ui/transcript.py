"""A worker's output, for a person to read. Agent clients print JSON events, each in a shape of its own."""

import json
from collections.abc import Iterator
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
    if not raw:
        said = [part for line in lines for part in _said_in(line)]
        # A client tells of a command when it starts and again when it ends.
        lines = [
            part
            for before, part in zip(["", *said], said, strict=False)
            if part != before or part[:2] != "$ "
        ]
    return {"text": "\n".join(lines).strip("\n"), "is_cut": is_cut, "file": str(log)}


def _said_in(line: str) -> list[str]:
    try:
        event = json.loads(line) if line.startswith("{") else None
        is_event = isinstance(event, dict) and not event.keys().isdisjoint(("type", "jsonrpc"))
        return list(dict.fromkeys(_texts(event))) if is_event else [line]
    except (ValueError, RecursionError):
        return [line]


def _texts(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _texts(part, name)
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part, key)
    elif isinstance(value, str) and key in _MARKS and (text := value.strip()):
        yield f"{_MARKS[key]}{text[:MAX_VALUE]}{' […]' if len(text) > MAX_VALUE else ''}"
