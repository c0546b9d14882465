"""Reading the JSON Lines files that people import."""

import json
from collections.abc import Generator
from pathlib import Path
from typing import Any

from hive.errors import Refusal

MAX_LINE = 20_000_000
MAX_NESTING = 100  # other clones skip a journal line that is nested about twice as deep
_ONE_A_LINE = "it is not a JSON object. Write one object a line (`jq -c '.[]'` splits a list)."
_TOO_DEEP = f"it is nested too deeply. The limit is {MAX_NESTING} levels."


def read_lines(path: Path, max_bytes: int) -> Generator[tuple[int, bytes, int], None, None]:
    """Each line that is not blank, with its number and the percentage of the file read so far."""
    if not path.exists():
        raise Refusal("not_found", f"There is no file {path}. Look in .hive/ or .beads/.")
    size, done = path.stat().st_size, 0
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
            done += len(line)
            if len(line) == MAX_LINE or max(size, done) > max_bytes:
                limits = f"{max_bytes:,} bytes, and {MAX_LINE:,} a line"
                raise Refusal("too_large", f"{path} is too large. The limit is {limits}. Check the file.")
            if line.removeprefix(b"\xef\xbb\xbf").strip():
                yield number, line, 100 * done // max(size, done)


def parse_line(line: bytes) -> dict[str, Any]:
    """A refusal's message is worded to follow "Line N:"."""
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal("invalid", "it is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise Refusal("invalid", _TOO_DEEP) from None
    except ValueError as error:
        raise Refusal("invalid", _why_not_json(line, error)) from None
    if not isinstance(row, dict):
        raise Refusal("invalid", _ONE_A_LINE)
    if line.count(b"[") + line.count(b"{") > MAX_NESTING and is_deeper(row, MAX_NESTING):
        raise Refusal("invalid", _TOO_DEEP)
    return row


def is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return not levels or any(is_deeper(part, levels - 1) for part in parts)


def _why_not_json(line: bytes, error: ValueError) -> str:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
        return "it is a git conflict marker."
    if line.strip() in (b"[", b"{"):
        return _ONE_A_LINE
    if b"}\r{" in line:
        return "its lines end in a bare carriage return. Save the file with LF or CRLF."
    if isinstance(error, json.JSONDecodeError):
        return f"it is not one JSON object ({error.msg}, column {error.pos + 1})."
    return "it holds too long a number."
