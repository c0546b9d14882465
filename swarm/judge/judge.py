"""The one judge of whether a change keeps what worked: for runs, subagents, `project review` and `land`."""

import re
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

from hive.errors import Refusal
from swarm.judge import comparison
from swarm.judge.comparison import Faults, describe, with_status
from swarm.judge.flakiness import Blame, assign_blame
from swarm.judge.replacement import replacement_of
from swarm.judge.results.test_files import is_test_file, with_old_tests
from swarm.judge.running import GateRequest, GateRun, GateRunner
from swarm.model.gates import Gate
from swarm.workspace import commits
from swarm.workspace.context import RunContext

MAX_NAMED_FAILURES = 50
MAX_REMEMBERED_COMMITS = 8
_NOT_INSTALLED = re.compile(
    r"\(exit code 127\)|Error 127|: (command )?not found$|No module named \S+$", re.MULTILINE
)


@dataclass
class Judgement:
    gates: list[Gate]  # as they are after the change; only what is known of flaky tests, if it failed
    failure: str = ""  # what the change broke
    is_unstable: bool = False  # that fails without the change too, though it used to pass
    changed_expectations: Faults = field(default_factory=dict)  # tests that no longer hold as they were
    new_tests: list[str] = field(default_factory=list)
    renamed_tests: list[str] = field(default_factory=list)
    edited_tests: list[str] = field(default_factory=list)  # existing test files and set-up that it touches

    def describe_expectations(self) -> str:
        return describe("", self.changed_expectations)


class _Change(NamedTuple):
    before: str
    after: str
    files: Collection[str]
    edited_tests: Collection[str]


class Judge:
    """Every later commit is held to the tests of `origin`, however they are edited on the way."""

    def __init__(self, context: RunContext, run: GateRunner, origin: str) -> None:
        self._context = context
        self._run = run
        self._origin = origin
        self._remembered: dict[str, dict[str, GateRun]] = {}  # by commit and command

    def prepare(self, commit: str, gates: Sequence[Gate]) -> list[Gate]:
        """Make the environment and look for each gate's programs. Raises if there can be no environment."""
        gates = deepcopy(list(gates))
        for gate, run in zip(gates, self._run(GateRequest(commit, gates, only_prepare=True)), strict=True):
            if run.no_environment:
                raise Refusal("invalid", run.output)
            gate.not_run = f"{', '.join(run.missing)} is not installed" if run.missing else ""
        return gates

    def try_gates(self, commit: str, gates: Sequence[Gate]) -> list[Gate]:
        """Find out how the gates that have not been tried do on this commit."""
        gates = deepcopy(list(gates))
        untried = [gate for gate in gates if gate.is_untried]
        for gate, run in zip(untried, self._results(commit, untried), strict=True):
            if not run.passed and run.finished and not with_status(run, "passed") and gate.kind == "test":
                # This verdict would stop the run, or leave it with no gate, so it is not taken on trust.
                run = self._remembered[commit][gate.command] = self._once(commit, gate)
                if run.passed:
                    gate.flaky_tests.append(gate.command)
            _note(gate, run)
            if gate.kind == "lint" and not run.passed and _NOT_INSTALLED.search(run.output):
                gate.green, gate.not_run = None, "its program is not installed"
        return gates

    def compare(
        self,
        before: str,
        after: str,
        gates: Sequence[Gate],
        *,
        must_pass: Collection[str] = (),
        accepted: Collection[str] = (),
        confirm: bool = True,
    ) -> Judgement:
        """Judge all that lies between two commits.

        Args:
            must_pass: commands that must pass after it, whether or not they did before.
            accepted: tests whose expectations have been allowed to change since the origin.
            confirm: run a failing gate again, with the change and without it, before believing it.
        """
        judgement = Judgement(deepcopy(list(gates)))
        known = {gate.command for gate in gates}
        active = [gate for gate in judgement.gates if not gate.not_run]
        own = [Gate(command, "verify", green=True) for command in must_pass if command not in known]
        if not (active or own):
            return judgement
        changed = commits.changed_files(self._context.root, before, after)
        old_tests = with_old_tests(self._context.root, before, after, [*known])
        judgement.edited_tests = [
            path for path in old_tests if changed.get(path) != "A" or not is_test_file(path)
        ]
        change = _Change(before, after, changed, judgement.edited_tests)

        runs = dict(self._remembered.get(after, {}))
        may_fail = frozenset(gate.command for gate in active if not gate.green).difference(must_pass)
        for position, gate in enumerate(every := [*active, *own]):
            if gate.command not in runs:  # the rest run too, up to a failure, on the same clean checkout
                runs |= {
                    run.command: run for run in self._run(GateRequest(after, every[position:], may_fail))
                }
            run = runs[gate.command]
            old = self._baseline(before, gate, run) if gate.command in known else None
            if old is None or (gate.command in must_pass and not old.passed):
                old, rerun_before = GateRun(gate.command, True), False
            else:
                rerun_before = True
            if comparison.broken(old, run, changed, change.edited_tests):
                if new := replacement_of(self._context.root, before, after, gate):
                    gates = [new.gate if each.command == gate.command else each for each in gates]
                    must_pass = [*must_pass, new.gate.command] if gate.green else must_pass
                    judgement = self.compare(
                        before, after, gates, must_pass=must_pass, accepted=accepted, confirm=confirm
                    )
                    if not new.is_equivalent and gate.command not in accepted:
                        said = f"It fails, and the change runs `{new.gate.command}` in its place."
                        judgement.changed_expectations[gate.command] = said
                    return judgement
                run = self._investigate(judgement, gate, change, old, run, rerun_before, confirm)
            if judgement.failure:
                return judgement
            runs[gate.command] = run
            if gate.command in known:
                _add_differences(judgement, gate, old, run)
        self._remember(after, runs)

        if not any(run.tests for run in runs.values()):
            judgement.changed_expectations |= _deleted_tests(changed)
        judgement.changed_expectations |= self._old_tests_on(after, before, old_tests, active)
        if before == self._origin:
            since_origin, judgement.changed_expectations = judgement.changed_expectations, {}
        elif with_old_tests(self._context.root, self._origin, before, [*known]):
            # An earlier change may have disarmed the very test that this one breaks.
            oldest = with_old_tests(self._context.root, self._origin, after, [*known])
            since_origin = self._old_tests_on(after, self._origin, oldest, active)
        else:
            since_origin = {}
        judgement.changed_expectations |= {id: why for id, why in since_origin.items() if id not in accepted}
        for gate in active:
            _note(gate, runs[gate.command])
        return judgement

    def fail_alone(self, before: str, after: str, gates: Sequence[Gate], own: Sequence[str]) -> bool:
        """Whether the change's tests are seen to fail without the rest of it."""
        root = self._context.root
        tests = list(filter(is_test_file, commits.changed_files(root, before, after)))
        alone = self._commit(commits.graft(root, before, after, tests), before)
        usable = [gate for gate in gates if gate.green or gate.passed]
        every = [*usable, *(Gate(command, "verify") for command in own)]
        runs = self._run(GateRequest(alone, every, frozenset(gate.command for gate in every)))
        # With no usable gate, as in a project's first test, there is nothing that could pass by mistake.
        return not every or any(
            comparison.broken(self._results(before, [gate])[0], run, tests, tests)
            if gate.passed
            else not run.passed
            for gate, run in zip(every, runs, strict=True)
        )

    def _baseline(self, before: str, gate: Gate, run: GateRun) -> GateRun:
        """A gate that passes on both sides and reports no tests has nothing to compare."""
        if run.passed and gate.green and not run.tests and not gate.passed:
            return run
        return self._results(before, [gate])[0]

    def _investigate(
        self,
        judgement: Judgement,
        gate: Gate,
        change: _Change,
        old: GateRun,
        run: GateRun,
        rerun_before: bool,
        confirm: bool,
    ) -> GateRun:
        """Note the gate's failure in the judgement or, if it was a flake, return the run without it."""
        runs = [run]

        def faults_of(each: GateRun) -> Faults:
            return comparison.broken(old, each, change.files, change.edited_tests)

        def with_change() -> Faults:
            runs.append(self._once(change.after, gate))
            return faults_of(runs[-1])

        def without_change() -> Faults:
            return faults_of(self._once(change.before, gate)) if rerun_before else {}

        faults = faults_of(run)
        blame = Blame(set(faults), set(), set())
        if confirm:
            blame = assign_blame(faults, gate.flaky_tests, with_change, without_change)
        gate.flaky_tests += sorted(blame.flaky.difference(gate.flaky_tests))
        if told := blame.at_fault or blame.failing_anyway:
            judgement.failure = _describe_failure(gate.command, told, list(map(faults_of, runs)))
            judgement.is_unstable = not blame.at_fault
        return comparison.best_of(runs, old.passed)

    def _old_tests_on(
        self, after: str, old: str, edits: dict[str, bytes | None], gates: list[Gate]
    ) -> Faults:
        """Run the old tests against the new code. What fails has had its expectation changed."""
        # A linter has nothing to say of old tests, but its own settings may have been loosened.
        only_tests = all(map(is_test_file, edits))
        gates = [gate for gate in gates if gate.kind == "test" or not only_tests]
        if not (edits and gates):
            return {}
        mixed = self._commit(commits.with_files(self._context.root, after, edits), after)
        changed = commits.changed_files(self._context.root, old, mixed)
        expected = list(map(comparison.claimed, self._results(old, gates), self._results(after, gates)))
        runs = self._run(GateRequest(mixed, gates, frozenset(gate.command for gate in gates)))
        found: Faults = {}
        for gate, claim, run in zip(gates, expected, runs, strict=True):
            if faults := comparison.unmet(claim, run, changed):
                again = comparison.unmet(claim, self._once(mixed, gate), changed)
                found |= {id: why for id, why in faults.items() if id in again}
        return found

    def _results(self, commit: str, gates: list[Gate]) -> list[GateRun]:
        """How the gates do on a commit, from memory where they have run on it."""
        runs = self._remembered.get(commit, {})
        wanted = [gate for gate in gates if gate.command not in runs]
        if wanted:
            request = GateRequest(commit, wanted, frozenset(gate.command for gate in wanted))
            runs = runs | {run.command: run for run in self._run(request)}
        self._remember(commit, runs)
        return [runs[gate.command] for gate in gates]

    def _remember(self, commit: str, runs: dict[str, GateRun]) -> None:
        self._remembered[commit] = self._remembered.pop(commit, {}) | runs
        for oldest in [each for each in self._remembered if each != self._origin][:-MAX_REMEMBERED_COMMITS]:
            del self._remembered[oldest]

    def _once(self, commit: str, gate: Gate) -> GateRun:
        return self._run(GateRequest(commit, [gate]))[0]

    def _commit(self, tree: str, parent: str) -> str:
        return commits.commit_tree(
            self._context.root, tree, [parent], "For the gates\n", self._context.identity
        )


def _note(gate: Gate, run: GateRun) -> None:
    failing = with_status(run, "failed")
    gate.green = run.passed
    gate.passed, gate.skipped = len(with_status(run, "passed")), len(with_status(run, "skipped"))
    gate.failed, gate.failing = len(failing), failing[:MAX_NAMED_FAILURES]
    gate.unusable = not run.passed and gate.kind == "test" and not (gate.passed and run.finished)
    messages = {id: run.tests[id].message for id in failing} or {gate.command: run.output}
    gate.output = "" if run.passed else describe(gate.command, messages)


def _add_differences(judgement: Judgement, gate: Gate, old: GateRun, run: GateRun) -> None:
    lost, renamed = comparison.no_longer_run(old, run)
    judgement.changed_expectations |= {id: why for id, why in lost.items() if id not in gate.flaky_tests}
    judgement.renamed_tests += sorted(renamed)
    judgement.new_tests += comparison.new_tests(old, run)


def _describe_failure(command: str, tests: set[str], runs: list[Faults]) -> str:
    faults = {id: message for run in runs for id, message in run.items() if id in tests}
    failures = sum(not tests.isdisjoint(run) for run in runs)
    how_often = f", in {failures} of {len(runs)} runs" if failures < len(runs) else ""
    return f"`{command}` failed on the merged commit{how_often}:\n{describe(command, faults)}"


def _deleted_tests(changed: dict[str, str]) -> Faults:
    """When no gate reports its tests, a deleted file is the only sign that some no longer run."""
    if any(how == "A" and is_test_file(path) for path, how in changed.items()):
        return {}
    return {path: "It is deleted." for path, how in changed.items() if how == "D" and is_test_file(path)}
