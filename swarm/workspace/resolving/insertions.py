"""Keeping the lines that two sides have inserted at one point."""

import heapq
import re
from itertools import takewhile

from swarm.workspace.resolving.edits import Contradiction

# Linters want these in order, and one that both sides add is needed once.
_LISTED = re.compile(
    r"""\s*(import\b[^({]*+|from \S+ import [^(]*+|(import|export)\b(?>.* from .*)|(pub )?(use|mod) .*;"""
    r"""|#include .*+|["'][^"']*["'],)\s*"""
)
_HEADING = re.compile(r"#+ |\[+[\w\"][^=]*\]\s*$")
_SECTION = re.compile(r"(\[[\w.-]+\]|\s*(?!try|else|finally|default)[\w-]+:)\s*")
_DECLARATION = re.compile(
    r"\s*(?:(?:export|default|pub|async|static|local) )*"
    r"(?:def|class|function|fn|func|const|let|var|type|struct|enum|interface) ([\w$]+)"
)
_SETTING = re.compile(
    r"""\s*(?:export )?(["'][^"']+["']|[\w$][\w$.\[\]"'/-]*)\s*(?:[:?~<>]?=|:(?!:)|\(\) *\{)(.*)"""
)


def keep_both(ours: list[str], theirs: list[str], *, is_prose: bool, is_data: bool) -> list[str]:
    """Ours go first, unless theirs continue the block or section that ours would end."""
    if all(map(_LISTED.fullmatch, ours + theirs)) and not is_prose:
        return list(heapq.merge(ours, [line for line in theirs if line not in ours], key=str.casefold))
    start, ours, theirs = _common_start(ours, theirs, is_prose=is_prose)
    if not (is_prose or is_data) and _names(ours) & _names(theirs):
        raise Contradiction
    first, second = sorted((ours, theirs), key=_depth, reverse=True)
    if start and is_prose and first[-1:] == second[-1:] and not "".join(first[-1:]).strip():
        first = first[:-1]  # Both lists go under the one heading, with no gap.
    imports = {line for line in first if _LISTED.fullmatch(line) and line[0].isalpha() and not is_prose}
    return [*start, *first, *(line for line in second if line not in imports)]


def _common_start(
    ours: list[str], theirs: list[str], *, is_prose: bool
) -> tuple[list[str], list[str], list[str]]:
    """What both begin with and is needed once, such as a new heading, and the rest of each."""
    common = [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))]
    is_whole = len(common) in (len(ours), len(theirs))
    # In code, a decorator or an opening line belongs to each block, so only whole paragraphs count.
    while common and common[-1].strip() and not (is_whole or _is_heading(common, is_prose=is_prose)):
        common.pop()
    if not "".join(common).strip():
        common = []
    return common, ours[len(common) :], theirs[len(common) :]


def _is_heading(lines: list[str], *, is_prose: bool) -> bool:
    if not is_prose:
        return all(_SECTION.fullmatch(line) for line in lines if line.strip())
    return bool(_HEADING.match(lines[-1]) or re.fullmatch(r"[-=~^]{3,}\s*", lines[-1]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _depth(lines: list[str]) -> tuple[int, bool]:
    written = [line for line in lines if line.strip()] or [""]
    return _indent(written[0]), not any(map(_HEADING.match, written))


def _names(lines: list[str]) -> set[str]:
    """What the outermost lines declare or set. With two of a name, the second would silently win."""
    written = [line for line in lines if line.strip()]
    outermost = min(map(_indent, written), default=0)
    names: set[str] = set()
    for line in (line for line in written if _indent(line) == outermost):
        if line.startswith("[") and _HEADING.match(line):  # The keys after it are in a section of their own.
            return {*names, line.strip()}
        if found := _DECLARATION.match(line):
            names.add(found[1])
        elif (found := _SETTING.match(line)) and not re.search(rf"\b{re.escape(found[1])}\b", found[2]):
            names.add(found[1].strip("\"'"))
    return names - {"_", "else", "try", "finally", "init"}
