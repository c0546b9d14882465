"""Plain text for people. Rich is left to the live view: its import would double a short command."""

import re
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

from hive.tool import Result

# Control codes and direction overrides: with these, stored text could redraw the terminal.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, *, err: bool = False) -> None:
    print(safe(text), file=sys.stderr if err else sys.stdout, flush=True)


def one_line(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(one_line, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={one_line(part)}" for key, part in value.items())
    return safe(" ".join(str(value).split()))


def hanging(text: str) -> str:
    """With its later lines indented, so that none of them can pass for one of ours."""
    return text.strip().replace("\n", "\n    ")


def table(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> str:
    lines = [[column.replace("_", " ").upper() for column in columns]]
    lines += [[one_line(row.get(column)) for column in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def fields(result: Result) -> str:
    """Any result: a line per value, and a table per list of objects."""
    lines = []
    for key, value in result.items():
        label = key.replace("_", " ")
        if isinstance(value, list) and value and isinstance(value[0], dict):
            lines.append(f"{label}:\n{table(value, list(value[0]))}")
        elif isinstance(value, str) and "\n" in value:
            lines.append(f"{label}:\n  " + value.replace("\n", "\n  "))
        elif text := one_line(value):
            lines.append(f"{label}: {text}")
    return "\n".join(lines)


def show(package: str, name: str, result: Result) -> None:
    """Print a tool's result through its view in `cli.views`, if it has one."""
    view = getattr(import_module(f"cli.views.{package}"), name, fields)
    say(view({key: value for key, value in result.items() if key != "notice"}) or "Done.")
    if "notice" in result:
        say(result["notice"], err=True)
