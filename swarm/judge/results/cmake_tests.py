"""The tests that a CMake file declares beside its build."""

import re

from swarm.judge.results.spans import Spans, applied, numbered

_CALL = re.compile(
    r"^[ \t]*(?i:(add_test|set_tests_properties|set_property(?=\s*\(\s*TEST\b)))\s*\(\s*(?:(?:NAME|TEST)\s+)?"
    r"""([^\s()]++)(?>"(?>\\.|[^"\\])*+"|\([^()]*+\)|\\.|[^()"\\]++){0,500}+\)""",
    re.MULTILINE,
)


def with_old_cmake_tests(old: str, new: str) -> str:
    """The new file with the old commands and properties of the tests that it still has."""
    before, after = _calls(old), _calls(new)
    edits = []
    for key in {**after, **before}:
        test = f"add_test {key.partition(' ')[2].rpartition('#')[0]}#1"
        if test not in before or test not in after:  # a test that is gone shows in the results
            continue
        was, now = old[slice(*before.get(key, (0, 0)))], new[slice(*after.get(key, (0, 0)))]
        if was.split() != now.split():
            end = after[test][1]
            edits.append((after[key], was) if now else ((end, end), f"\n{was}"))
    return applied(new, edits)


def _calls(text: str) -> Spans:
    """Each named by its command and its test."""
    return numbered((f"{found[1].lower()} {found[2]}", *found.span()) for found in _CALL.finditer(text))
