"""Telling in one line why a program failed."""

import re

MAX_GIST_CHARS = 400
LAST_LINES = 4

_WARNS = re.compile(r"\W*(\w+ )?(warn(ing)?|notice)\b", re.IGNORECASE)
_FAILS = re.compile(r"\b(fail(ed|ure)?|fatal|not ok)\b|error\b|\bERR[!_]", re.IGNORECASE)


def gist(output: str) -> str:
    """The lines that speak of a failure, or else the last ones. A warning is never the cause."""
    lines = [line.strip() for line in output.splitlines() if line.strip() and not _WARNS.match(line)]
    if failing := list(filter(_FAILS.search, lines)):
        return " ".join(failing)[:MAX_GIST_CHARS]
    return " ".join(lines[-LAST_LINES:])[-MAX_GIST_CHARS:]
