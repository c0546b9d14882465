"""Reading env files. Programs disagree on their syntax, so a line gives each value that one may use."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

MAX_ENV_FILE_BYTES = 1_000_000

_NAME = re.compile(r"^[ \t]*+([A-Za-z_]\w*+):[ \t]|(?<![\w.-])([\w.-]++)[ \t]*+=", re.ASCII)
_QUOTED = re.compile(r""""((?>\\.|[^"\\])*+)"|'([^']*+)'|`([^`]*+)`""")
_DEFAULT = re.compile(r"\$\{\w++:?[-=](.*)\}")
# A comment, the end of a shell's command, or the next assignment.
_END = re.compile(r"#|;[ \t]*+(?:#|$)|[ \t]\w++=")


def read_env_file(path: Path) -> Iterator[tuple[str, str]]:
    """Every assignment, with those that a later one overrides and those that are commented out."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # `.env` may be a virtual environment
        return
    from dotenv.parser import parse_stream

    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        # Windows PowerShell writes and appends UTF-16, in which each ASCII character has a zero beside it.
        text = file.read(MAX_ENV_FILE_BYTES).replace("\0", "")
    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value
    # One stray quote makes that parser take the lines after it for a part of one value.
    for line in text.split("\n"):
        if named := _NAME.search(line):
            yield from ((named[1] or named[2], value) for value in _readings(line[named.end() :].strip()))


def _readings(text: str) -> list[str]:
    if quoted := _QUOTED.match(text):
        values = ["".join(quoted.groups(""))]
    else:
        values = [part.strip(" \t\"'`") for part in (text.partition(" #")[0], _END.split(text, 1)[0])]
    return values + [default[1] for value in values if (default := _DEFAULT.fullmatch(value))]
