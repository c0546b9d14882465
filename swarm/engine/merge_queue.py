"""Merging waiting changes and testing them together.

The changes are stacked on the head and the gates run once. If they fail, a binary search finds the first
change that breaks them: those before it land, and those after it wait for the next round.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from swarm.gates.check import Check, Checker
from swarm.gates.tamper import TEST_FILE
from swarm.runs.state import Gate, Pattern, Subtask
from swarm.workspace import commits
from swarm.workspace.site import Site

RERUNS_OF_A_FLAKY_GATE = 3


class Change(NamedTuple):
    cell: str
    commit: str
    message: str
    verify: str | None
    test_first: bool

    @classmethod
    def of(cls, subtask: Subtask, pattern: Pattern) -> "Change":
        test_first = pattern.test_first and subtask.origin == "plan"
        return cls(subtask.id, str(subtask.commit), subtask.message, subtask.verify, test_first)


class Rejection(NamedTuple):
    cell: str
    # unstable: the gate fails without the change too
    why: Literal["conflict", "gate_failed", "no_failing_test", "unstable"]
    said: str
    conflicts: tuple[str, ...] = ()


@dataclass
class Verdict:
    gates: list[Gate]  # as they are after the last merged change
    merged: dict[str, str] = field(default_factory=dict)  # cell -> its commit, in order
    rejection: Rejection | None = None


def try_gates(check: Checker, commit: str, gates: list[Gate]) -> Verdict:
    """Find out which gates are green. Red ones do not block merges, so one failure is not taken on trust."""
    gates = [replace(gate) for gate in gates]
    for again in (False, True):
        doubtful = {gate.command: gate for gate in gates if not gate.green}
        for result in check(commit, list(doubtful), doubtful):
            gate = doubtful[result.command]
            gate.green, gate.output = result.passed, "" if result.passed else result.output
            gate.flaky |= again and result.passed
    return Verdict(gates)


def merge(site: Site, check: Checker, head: str, changes: list[Change], gates: list[Gate]) -> Verdict:
    verdict = Verdict([replace(gate) for gate in gates])
    stack: list[tuple[Change, str]] = []
    for change in changes:
        tip = stack[-1][1] if stack else head
        tree, conflicts = commits.merge_trees(site.root, tip, change.commit)
        if stack and (conflicts or change.test_first):
            continue  # what is under it may not land
        if conflicts:
            said = f"It conflicts with work that merged first, in {', '.join(conflicts)}."
            verdict.rejection = Rejection(change.cell, "conflict", said, tuple(conflicts))
            return verdict
        commit = commits.commit_tree(
            site.root, tree, [tip], change.message, site.identity, sign=site.git.sign
        )
        if change.test_first and (said := _no_failing_test(site, check, head, commit, change, gates)):
            verdict.rejection = Rejection(change.cell, "no_failing_test", said)
            return verdict
        stack.append((change, commit))

    good, bad, failure = 0, len(stack) + 1, None  # lengths of the stack known to pass and to fail
    length = len(stack)
    while bad - good > 1:
        if failed := _test(check, verdict, stack[good:length]):
            bad, failure = length, failed
        else:
            good = length
        length = (good + bad) // 2
    if failure:
        verdict.rejection = _blame(
            check, verdict, stack[good], failure, untested_parent=None if good else head
        )
    return verdict


def _test(check: Checker, verdict: Verdict, changes: list[tuple[Change, str]]) -> Check | None:
    """Run the checks on the last commit. If they pass, the changes go in the verdict."""
    own = [change.verify for change, _ in changes if change.verify]
    red = {gate.command for gate in verdict.gates if not gate.green} - set(own)
    commands = list(dict.fromkeys([*(gate.command for gate in verdict.gates), *own]))
    results = {result.command: result for result in check(changes[-1][1], commands, red)}
    if failed := [result for result in results.values() if not result.passed and result.command not in red]:
        return failed[0]
    for gate in verdict.gates:  # one that has turned green must now stay so
        gate.green = results[gate.command].passed
        gate.output = "" if gate.green else results[gate.command].output
    verdict.merged |= {change.cell: commit for change, commit in changes}
    return None


def _blame(
    check: Checker, verdict: Verdict, suspect: tuple[Change, str], failure: Check, untested_parent: str | None
) -> Rejection | None:
    """Blame the change only if the failure repeats with it and does not happen without it."""
    cell = suspect[0].cell
    gate = next((gate for gate in verdict.gates if gate.command == failure.command and gate.green), None)
    for _ in range(RERUNS_OF_A_FLAKY_GATE if gate and gate.flaky else 1):
        if (again := _test(check, verdict, [suspect])) is None:
            if gate:
                gate.flaky = True
            return None
    assert again
    said = f"`{again.command}` failed on the merged commit:\n{again.output}"
    was_green = any(gate.command == again.command and gate.green for gate in verdict.gates)
    if was_green and untested_parent and not check(untested_parent, [again.command], ())[0].passed:
        return Rejection(cell, "unstable", said)
    return Rejection(cell, "gate_failed", said)


def _no_failing_test(
    site: Site, check: Checker, head: str, commit: str, change: Change, gates: list[Gate]
) -> str:
    """Why the change's tests are not seen to fail without its code, or "" if they are."""
    changed = commits.changed_files(site.root, head, commit)
    tests = list(filter(TEST_FILE.search, changed))
    if not tests:
        return "It has no test. First write one that fails without the change."
    alone = commits.commit_tree(
        site.root, commits.graft(site.root, head, commit, tests), [head], "Tests\n", site.identity
    )
    commands = [gate.command for gate in gates if gate.green] + ([change.verify] if change.verify else [])
    # With no green gate, as in a project's first test, there is nothing that could pass by mistake.
    if commands and all(result.passed for result in check(alone, commands, ())):
        return "Its tests pass without the rest of the change. Write one that fails first."
    return ""
