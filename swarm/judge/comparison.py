"""Comparing two runs of one gate, test by test. Nothing here runs anything."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from swarm.judge.results import TestResult
from swarm.judge.running import GateRun

MAX_TOLD_TESTS = 10
MAX_TOLD_COMPLAINTS = 40
MAX_TOLD_MESSAGE = 1_200
# Times, addresses and a workspace's number differ between runs. An exit code alone says nothing of the cause.
_VARYING = re.compile(r"(?<!\d)\d++(?:\.\d+| ?m?s\b)|0x[0-9a-f]+|/\d+/|^\(exit code \d+\)$", re.MULTILINE)

# What went wrong, by test. A gate that fails as a whole stands under its own command.
Faults = dict[str, str]


def with_status(run: GateRun, status: str) -> list[str]:
    return [id for id, test in run.tests.items() if test.status == status]


def broken(
    before: GateRun, after: GateRun, changed: Collection[str], edited_tests: Collection[str]
) -> Faults:
    """What fails now and did not before. `changed` are the change's files."""
    old_failures = set(with_status(before, "failed"))
    faults = {id: after.tests[id].message for id in with_status(after, "failed") if id not in old_failures}
    if after.passed:  # a script that hides its runner's exit code hides no old test, and none of the change's
        own = {"", *changed}  # Go and Cargo name no file
        return {id: why for id, why in faults.items() if id in before.tests or after.tests[id].file in own}
    if faults:
        return faults
    if before.passed or after.no_environment or not after.finished:
        return {after.command: after.output}
    # It was red already, so its exit code says nothing. A crash shows as tests that never ran.
    never_ran = [id for id in with_status(before, "passed") if id not in after.tests]
    unexplained = {
        id for id in never_ran if not edited_tests or before.tests[id].file not in ("", *edited_tests)
    }
    if lost := sorted(unexplained - _renamed(before, after, never_ran)):
        return {after.command: f"{len(lost)} test(s) no longer run, such as {lost[0]}.\n{after.output}"}
    if not before.tests and (worse := _more_complaints(before, after, changed)):
        # The end of its output may be all about other files.
        new = [each for path in worse for each in _new_complaints(before, after, path)]
        told = "\n".join(new[:MAX_TOLD_COMPLAINTS]) or after.output
        return {after.command: f"It has new complaints about {', '.join(worse[:10])}.\n{told}"}
    return {}


def no_longer_run(before: GateRun, after: GateRun) -> tuple[Faults, set[str]]:
    """The tests that passed and are now skipped or gone, and apart from them those that have a new name."""
    passed = with_status(before, "passed")
    gone = [id for id in passed if id not in after.tests]
    renamed = _renamed(before, after, gone)
    skipped = {
        id: "It is now skipped." for id in passed if id in after.tests and after.tests[id].status == "skipped"
    }
    return skipped | {id: "It no longer runs." for id in gone if id not in renamed}, renamed


def claimed(before: GateRun, after: GateRun) -> GateRun:
    """On the new code, an old test must pass if it did, or if the change seems to have mended it."""
    still_failing = set(with_status(after, "failed"))
    mended = [id for id in with_status(before, "failed") if id not in still_failing]
    tests = before.tests | {id: replace(before.tests[id], status="passed") for id in mended}
    # A gate that had no tests to run may need the very files that are left out with the change's tests.
    return replace(
        before, tests=tests, passed=before.passed or (after.passed and bool(before.tests or not after.tests))
    )


def unmet(claim: GateRun, run: GateRun, changed: Collection[str]) -> Faults:
    if faults := broken(claim, run, changed, ()):
        return faults
    # An old failure that has no entry now was a file that did not load.
    return {id: why for id, why in no_longer_run(claim, run)[0].items() if not claim.tests[id].message}


def new_tests(before: GateRun, after: GateRun) -> list[str]:
    return [id for id in with_status(after, "passed") if id not in before.tests]


def _renamed(before: GateRun, after: GateRun, gone: list[str]) -> set[str]:
    """Each needs a new passing test of its own: one of the same name elsewhere, or any in the same file."""
    if not gone:
        return set()
    spare, renamed = set(new_tests(before, after)), set()
    for key in (_own_name, _file):
        candidates: dict[str, list[str]] = {}
        for id in sorted(spare):
            candidates.setdefault(key(id, after.tests[id]), []).append(id)
        for id in gone:
            if id not in renamed and (matches := candidates.get(key(id, before.tests[id]))):
                spare.remove(matches.pop())
                renamed.add(id)
    return renamed


def _own_name(id: str, _: TestResult) -> str:
    return re.split(r"::| > ", id)[-1]


def _file(id: str, test: TestResult) -> str:
    return test.file or re.split(r"::| > ", id)[0]


def _more_complaints(before: GateRun, after: GateRun, changed: Collection[str]) -> list[str]:
    # A linter that runs in a sub-folder gives paths from there.
    grown = (
        path for path, now in after.diagnostics.items() if len(now) > len(before.diagnostics.get(path, ()))
    )
    return [path for path in grown if any(f"/{each}".endswith(f"/{path}") for each in changed)]


def _new_complaints(before: GateRun, after: GateRun, path: str) -> list[str]:
    """Those of each wording that the file has more of. Its lines have moved, so their numbers are ignored."""

    def wording(complaint: str) -> str:
        return re.sub(r"\s*\d+\s*", "", complaint)

    now = after.diagnostics[path]
    grown = Counter(map(wording, now)) - Counter(map(wording, before.diagnostics.get(path, ())))
    return [each for each in now if each and wording(each) in grown]


def is_part_of(faults: Faults, others: Faults) -> bool:
    """Whether each failed there too, in the same words."""

    def lines(message: str) -> set[str]:
        return set(_VARYING.sub("", message).splitlines()) - {""}

    return all(lines(said) and lines(said) <= lines(others.get(id, "")) for id, said in faults.items())


def best_of(runs: list[GateRun], was_green: bool) -> GateRun:
    """One run that stands for several of the same commit, whose failures have all been excused as flaky."""
    tests = dict(runs[0].tests)
    for run in runs[1:]:
        tests |= {id: test for id, test in run.tests.items() if id not in tests or test.status == "passed"}
    return replace(runs[0], tests=tests, passed=was_green or any(run.passed for run in runs))


def describe(command: str, faults: Mapping[str, str]) -> str:
    """The failing tests with their messages, for whoever must mend them."""
    if list(faults) == [command]:
        return faults[command]
    told = [
        f"{id}\n" + "\n".join(f"    {line}" for line in message[:MAX_TOLD_MESSAGE].strip().splitlines())
        for id, message in list(faults.items())[:MAX_TOLD_TESTS]
    ]
    if len(faults) > MAX_TOLD_TESTS:
        told.append(f"And {len(faults) - MAX_TOLD_TESTS} more.")
    return "\n".join(line.rstrip() for line in told)
