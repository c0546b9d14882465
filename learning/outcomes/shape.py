"""Patterns that can be read from a plan, so that every run teaches something."""

import re
from collections import Counter

_TEST = re.compile(r"(?:^|[/_.-])(?:tests?|specs?)(?:[/_.-]|$)|[a-z]Tests?\.")
ABOUT_TESTS = _WITH, _BEFORE, _AFTER = (
    "tests in the same subtask as their code",
    "tests before code",
    "tests after code",
)


def shape_patterns(files: list[list[str]], dependencies: list[list[int]]) -> list[str]:
    """Names for the shape of a plan, given each subtask's files and the indexes that it depends on."""
    count = len(files)
    if count < 2:
        return ["one subtask for the whole task"] if count else []
    waits = [set(indexes) for indexes in dependencies]
    roots = [index for index, indexes in enumerate(waits) if not indexes]
    dependents = Counter(index for indexes in waits for index in indexes)
    owners = Counter(path for paths in files for path in set(paths))
    tests = [{bool(_TEST.search(path)) for path in paths} for paths in files]
    only_tests = [index for index, found in enumerate(tests) if found == {True}]
    only_code = {index for index, found in enumerate(tests) if False in found}
    shapes = {
        "all subtasks in parallel": len(roots) == count,
        "subtasks in one chain": len(roots) == 1 and max(dependents.values(), default=0) == 1,
        "shared groundwork first": len(roots) == 1 and dependents[roots[0]] > 1,
        "integration subtask last": any(
            len(indexes) > 1 and not dependents[index] for index, indexes in enumerate(waits)
        ),
        "more than eight subtasks": count > 8,
        "subtasks without a file list": not all(files),
        "one file in several subtasks": any(number > 1 for number in owners.values()),
        _WITH: {True, False} in tests,
        _BEFORE: any(waits[index].intersection(only_tests) for index in only_code),
        _AFTER: any(waits[index] & only_code for index in only_tests),
    }
    return [name for name, found in shapes.items() if found]
