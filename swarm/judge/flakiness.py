"""Telling a change's fault from a test that fails now and then, by running the gate again."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

MAX_RUNS = 4  # on each side of a change

Failures = Callable[[], Collection[str]]  # runs the gate once more, and gives the tests that fail


@dataclass(frozen=True)
class Blame:
    at_fault: set[str]  # the change broke these, or made them flaky
    flaky: set[str]  # these fail now and then without its help
    failing_anyway: set[str]  # these passed before, and now fail with the change and without it


def assign_blame(
    first: Collection[str],
    known_flaky: Collection[str],
    with_change: Failures,
    without_change: Failures,
    once_flaky: Collection[str] = (),
) -> Blame:
    """A stable test that fails twice, and passes once without the change, settles it in two more runs.

    One that was flaky in an earlier run may have been mended since, so it is only given all the runs.
    """
    failures, runs = Counter(set(first)), 1

    def always() -> set[str]:
        return {test for test, count in failures.items() if count == runs}

    # A test that is known to be flaky is excused by one pass. Any other must not fail a second time.
    while runs < MAX_RUNS and (always() or failures.keys() - known_flaky):
        failures.update(set(with_change()))
        runs += 1
        if always().difference(known_flaky, once_flaky):
            break
    steady = always()
    suspects = steady | {test for test, count in failures.items() if count > 1 and test not in known_flaky}

    without: Counter[str] = Counter()
    base_runs = 1 if steady.difference(known_flaky, once_flaky) else MAX_RUNS
    for _ in range(base_runs if suspects else 0):
        without.update(set(without_change()))
    anyway = {test for test in steady if without[test] == base_runs}
    at_fault = {test for test in suspects - anyway if test in steady or not without[test]}
    return Blame(at_fault, set() if at_fault else set(failures), anyway)
