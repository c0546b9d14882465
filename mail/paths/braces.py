"""`{a,b}`, as in a shell."""

import re
from itertools import pairwise

from hive.errors import Refusal

MAX_CHOICES = 100


def expand(pattern: str) -> list[str]:
    """Every pattern that the braces stand for. Braces without a comma are ordinary characters."""
    done: list[str] = []
    pending = [pattern]
    while pending:
        text = pending.pop()
        marks = _first_group(text) if "{" in text else None
        if marks is None:
            done.append(text)
            continue
        before, after = text[: marks[0]], text[marks[-1] + 1 :]
        choices = [text[start + 1 : end] for start, end in pairwise(marks)]
        pending += [before + choice + after for choice in reversed(choices)]
        if len(done) + len(pending) > MAX_CHOICES:
            raise Refusal(
                "too_large",
                f"The braces in {pattern[:80]!r} give over {MAX_CHOICES} paths. Name a folder or use `*`.",
            )
    return done


def join(patterns: list[str]) -> str:
    """One pattern that expands to these."""
    if len(patterns) == 1:
        return patterns[0]
    escaped = (re.sub(r"\\.|([{},])", lambda m: "\\" + m[1] if m[1] else m[0], one) for one in patterns)
    return "{" + ",".join(escaped) + "}"


def _first_group(text: str) -> list[int] | None:
    """Where the leftmost group opens, has its commas, and closes."""
    opened: list[list[int]] = []
    groups = []
    for found in re.finditer(r"\\.|[{},]", text):
        if found[0] == "{":
            opened.append([found.start()])
        elif opened and found[0] == ",":
            opened[-1].append(found.start())
        elif opened and found[0] == "}" and len(marks := opened.pop()) > 1:
            groups.append([*marks, found.start()])
    return min(groups, default=None)
