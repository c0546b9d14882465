"""Putting parts of an old text back into a new one."""

import re
from collections import Counter
from collections.abc import Iterator

Spans = dict[str, tuple[int, int]]  # where each part of a text starts and ends, by a name that survives edits


def numbered(parts: Iterator[tuple[str, int, int]]) -> Spans:
    seen: Counter[str] = Counter()
    spans = {}
    for name, start, end in parts:
        seen[name] += 1
        spans[f"{name}#{seen[name]}"] = start, end
    return spans


def applied(text: str, edits: list[tuple[tuple[int, int], str]]) -> str:
    parts, at = [], 0
    for (start, end), replacement in sorted(edits, key=lambda edit: edit[0]):
        parts += [text[at:start], replacement]
        at = max(at, end)
    return "".join(parts) + text[at:]


def with_old_examples(old: str, new: str, before: Spans, after: Spans, example: str) -> str:
    """Put back each old comment whose examples are not all in the new one."""

    def examples(text: str) -> list[list[str]]:
        return [found.rstrip("\"'").split() for found in re.findall(example, text)]

    edits = []
    for name in before.keys() & after.keys():
        comment, kept = old[slice(*before[name])], examples(new[slice(*after[name])])
        if any(one not in kept for one in examples(comment)):
            edits.append((after[name], comment))
    return applied(new, edits)


def end_of_block(code: str, start: int) -> int:
    """The position after the brace that closes the one at `start`."""
    depth = 0
    for brace in re.compile(r"[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(code)
