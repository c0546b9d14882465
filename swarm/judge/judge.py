"""The one judge of whether a change keeps what worked: for runs, subagents, `project review` and `land`."""

import re
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import dropwhile
from typing import NamedTuple

from hive.errors import Refusal
from swarm.judge import comparison
from swarm.judge.comparison import Faults, describe, with_status
from swarm.judge.flakiness import Blame, assign_blame
from swarm.judge.known_runs import KnownRuns
from swarm.judge.likely_failures import LikelyFailures
from swarm.judge.replacement import replacement_of
from swarm.judge.results.test_files import is_test_file, with_old_tests
from swarm.judge.running import GateRequest, GateRun, GateRunner
from swarm.model.gates import Gate
from swarm.workspace import commits
from swarm.workspace.context import RunContext

MAX_NAMED_FAILURES = 50
_NOT_INSTALLED = re.compile(
    r"\(exit code 127\)|Error 127|: (command )?not found$|No module named \S+$", re.MULTILINE
)

OnSight = Callable[[Faults, str], None]
Edits = dict[str, bytes | None]  # each path's content, or None to delete it


@dataclass
class Judgement:
    gates: list[Gate]  # as they are after the change; only what is known of flaky tests, if it failed
    failure: str = ""  # what the change broke
    failed_gate: str = ""
    failed_tests: list[str] = field(default_factory=list)  # the first few, if that reports each one
    is_unstable: bool = False  # that fails without the change too, though it used to pass
    changed_expectations: Faults = field(default_factory=dict)  # tests that no longer hold as they were
    new_tests: list[str] = field(default_factory=list)
    renamed_tests: list[str] = field(default_factory=list)
    edited_tests: list[str] = field(default_factory=list)  # existing test files and set-up that it touches
    faults: Faults = field(default_factory=dict)  # of the failing gate's first run
    had_company: bool = False  # another run overlapped that one

    def note_failure(self, command: str, tests: set[str], runs: list[Faults]) -> None:
        self.failure, self.failed_gate = _describe_failure(command, tests, runs), command
        self.failed_tests = sorted(tests - {command})[:MAX_NAMED_FAILURES]

    def describe_expectations(self) -> str:
        return describe("", self.changed_expectations)


class Sightings(NamedTuple):
    """What other runs have just shown, which saves making them again to confirm a failure."""

    faults: Faults  # of a run that had the change among others
    had_company: bool = False
    has_passed_without: bool = False


class _Change(NamedTuple):
    before: str
    after: str
    files: Collection[str]
    edited_tests: Collection[str]
    seen: Sightings
    on_sight: OnSight


class Judge:
    """Every later commit is held to the tests of `origin`, however they are edited on the way."""

    def __init__(self, context: RunContext, run: GateRunner, origin: str) -> None:
        self._context = context
        self._run = run
        self._origin = origin
        # With one date, a commit made for the gates is the same each time, so a run started ahead is found.
        self._identity = commits.scratch_identity()
        self.known = KnownRuns(context, origin)
        self._likely = LikelyFailures(context, run)
        self._finding_out = threading.Lock()
        self._edits = lru_cache(maxsize=16)(partial(with_old_tests, context.root))
        self._edited_commit = lru_cache(maxsize=16)(self._commit_with)
        # A change that alters expectations comes back unchanged, after its worker's and a reviewer's word.
        self._unmet: dict[tuple[str, ...], Faults] = {}

    def prepare(self, commit: str, gates: Sequence[Gate]) -> list[Gate]:
        """Make the environment and look for each gate's programs. Raises if there can be no environment."""
        gates = deepcopy(list(gates))
        for gate, run in zip(gates, self._run(GateRequest(commit, gates, only_prepare=True)), strict=True):
            if run.no_environment:
                raise Refusal("invalid", run.output)
            gate.not_run = f"{', '.join(run.missing)} is not installed" if run.missing else ""
        return gates

    def try_gates(self, commit: str, gates: Sequence[Gate], *, may_reuse: bool = False) -> list[Gate]:
        """Find out how the gates that have not been tried do on this commit.

        Args:
            may_reuse: take an earlier run's pass on the origin, once. It must be confirmed before any blame.
        """
        gates = deepcopy(list(gates))
        untried = [gate for gate in gates if gate.is_untried]
        if any(gate.is_reused for gate in untried):
            self.known.drop_reused(commit)
        elif may_reuse and commit == self._origin:
            for gate in untried:
                self.known.recall(commit, gate.command)
        for gate, run in zip(untried, self._results(commit, untried), strict=True):
            if not run.passed and run.finished and not with_status(run, "passed") and gate.kind == "test":
                # This verdict would stop the run, or leave it with no gate, so it is not taken on trust.
                run = self._once(commit, gate)
                self.known.add(commit, {gate.command: run})
                if run.passed:
                    gate.flaky_tests.append(gate.command)
            _note(gate, run)
            if gate.kind == "lint" and not run.passed and _NOT_INSTALLED.search(run.output):
                gate.green, gate.not_run = None, "its program is not installed"
            elif not run.passed:
                from swarm.judge.discovery.unreached import step_after_failure  # slow, and seldom needed

                is_named = gate.source != "detected"
                gate.unreached = step_after_failure(
                    self._context.root, commit, gate.command, is_named=is_named
                )
        return gates

    def early_failure(self, before: str, after: str, gates: Sequence[Gate]) -> Judgement:
        """What the change is sure to break, going by a few tests. It has no failure if they show nothing."""
        known, judgement = self.known.on(before), Judgement(list(gates))
        for gate in gates:
            if gate.command in known and (
                faults := self._likely.find(before, after, gate, known[gate.command])
            ):
                self._note_failed(known[gate.command], faults)
                judgement.note_failure(gate.command, set(faults), [faults])
                break
        return judgement

    def first_requests(
        self, before: str, after: str, gates: Sequence[Gate], must_pass: Collection[str]
    ) -> list[GateRequest]:
        """The runs that `compare` begins with, which need not wait for one another or for `before`'s."""
        active, own = _to_run(gates, must_pass)
        if not (active or own):
            return []
        known = self.known.on(after)
        wanted = list(dropwhile(lambda gate: gate.command in known, [*active, *own]))
        requests = [GateRequest(after, wanted, _may_fail(active, must_pass), may_share=True)]
        for old, edits in self._old_tests(before, after, gates).items():
            request = self._old_tests_request(after, edits, active)
            if self._unmet_key(old, after, request) not in self._unmet:
                requests.append(request)
        return [each for each in requests if each.gates]

    def compare(
        self,
        before: str,
        after: str,
        gates: Sequence[Gate],
        *,
        must_pass: Collection[str] = (),
        accepted: Collection[str] = (),
        may_change_tests: bool = False,
        confirm: bool = True,
        seen: Sightings | None = None,
        on_sight: OnSight = lambda *_: None,
    ) -> Judgement:
        """Judge all that lies between two commits.

        Args:
            must_pass: commands that must pass after it, whether or not they did before.
            accepted: tests whose expectations have been allowed to change since the origin.
            may_change_tests: it is allowed to change expectations, so those of the files that it edits are
                noted at first sight.
            confirm: run a failing gate again, with the change and without it, before believing it. Without
                that, a changed expectation is only a suspicion too, and others may not have been looked for.
            seen: runs that stand in for some of those.
            on_sight: is given a failure and its description before those runs begin.
        """
        judgement = Judgement(deepcopy(list(gates)))
        known = {gate.command for gate in gates}
        active, own = _to_run(judgement.gates, must_pass)
        if not (active or own):
            return judgement
        changed = commits.changed_files(self._context.root, before, after)
        judgement.edited_tests = _edited(self._old_tests(before, after, gates)[before], changed)
        change = _Change(before, after, changed, judgement.edited_tests, seen or Sightings({}), on_sight)

        runs, may_fail = self.known.on(after), _may_fail(active, must_pass)
        for position, gate in enumerate(every := [*active, *own]):
            if gate.command not in runs:  # the rest run too, up to a failure, on the same clean checkout
                request = GateRequest(after, every[position:], may_fail, may_share=True)
                runs |= {run.command: run for run in self._run(request)}
            run = runs[gate.command]
            old = self._baseline(before, gate, run) if gate.command in known else None
            if old is None or (gate.command in must_pass and not old.passed):
                old, rerun_before = GateRun(gate.command, True), False
            else:
                rerun_before = True
            lost = comparison.no_longer_run(old, run)[0] if run.had_company else {}
            if _without(lost, self._tests_in(before, changed) if lost and may_change_tests else ()):
                run = self._once(after, gate)  # a test may skip a busy port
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
        self.known.add(after, runs)
        old_tests = self._old_tests(before, after, gates)  # these runs may have shown more files of tests
        judgement.edited_tests = _edited(old_tests[before], changed)

        if not any(run.tests for run in runs.values()):
            judgement.changed_expectations |= _deleted_tests(changed)
        if before == self._origin:
            judgement.changed_expectations = _without(judgement.changed_expectations, accepted)
        for older, edits in old_tests.items():
            if confirm or not judgement.changed_expectations:
                known_to_change = accepted if older == self._origin else ()
                foreseen = {*known_to_change, *(self._tests_in(older, edits) if may_change_tests else ())}
                unmet = self._old_tests_on(after, older, edits, active, foreseen, confirm=confirm)
                judgement.changed_expectations |= _without(unmet, known_to_change)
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

        faults = faults_of(run)
        # A failure counts only once it has been seen in a run that overlapped no other.
        was_alone = not (run.had_company and change.seen.had_company)
        seen_with = [faults] if was_alone and comparison.is_part_of(faults, change.seen.faults) else []
        seen_without: list[Faults] = [{}] * change.seen.has_passed_without

        def with_change() -> Faults:
            if seen_with:
                return seen_with.pop()
            runs.append(self._once(change.after, gate))
            return faults_of(runs[-1])

        def without_change() -> Faults:
            if seen_without:
                return seen_without.pop()
            if not rerun_before or all(_only_new_tests_fail(old, each, faults_of(each)) for each in runs):
                return {}
            return faults_of(self._once(change.before, gate))

        blame = Blame(set(faults), set(), set())
        if confirm:
            change.on_sight(faults, _describe_failure(gate.command, set(faults), [faults]))
            blame = assign_blame(faults, gate.flaky_tests, with_change, without_change, gate.once_flaky)
        is_new = blame.flaky.difference(gate.flaky_tests, gate.once_flaky)
        if run.had_company and is_new and not any(map(faults_of, runs[1:])):
            gate.runs_alone = "it failed beside another run, and passed alone"
        else:
            gate.flaky_tests += sorted(blame.flaky.difference(gate.flaky_tests))
        if told := blame.at_fault or blame.failing_anyway:
            judgement.note_failure(gate.command, told, list(map(faults_of, runs)))
            self._note_failed(run, told)
            judgement.is_unstable = not blame.at_fault
            judgement.faults, judgement.had_company = faults, run.had_company
        return comparison.best_of(runs, old.passed)

    def _old_tests(self, before: str, after: str, gates: Sequence[Gate]) -> dict[str, Edits]:
        """The commits whose tests the new code is held to, and the edits that put those tests back."""
        commands = tuple(gate.command for gate in gates)
        reported = self._reported(self._origin, before, after)
        # An earlier change may have disarmed the very test that this one breaks.
        may_be_disarmed = before != self._origin and self._edits(self._origin, before, commands, reported)
        olds = [before, self._origin] if may_be_disarmed else [before]
        return {old: self._edits(old, after, commands, reported) for old in olds}

    def _reported(self, *among: str) -> frozenset[str]:
        """The files in which the gates have found tests, and whose names do not show that."""
        runs = (run for commit in among for run in self.known.on(commit).values())
        files = {test.file for run in runs for test in run.tests.values()}
        return frozenset(path for path in files if path and not is_test_file(path))

    def _tests_in(self, commit: str, files: Collection[str]) -> set[str]:
        runs = self.known.on(commit).values()
        return {id for run in runs for id, test in run.tests.items() if test.file in files}

    def _old_tests_on(
        self, after: str, old: str, edits: Edits, gates: list[Gate], foreseen: set[str], *, confirm: bool
    ) -> Faults:
        """Run the old tests against the new code. What fails has had its expectation changed.

        Nobody is blamed for the `foreseen` tests, so they are not worth a run to confirm them.
        """
        request = self._old_tests_request(after, edits, gates)
        if not request.gates:
            return {}
        if (key := self._unmet_key(old, after, request)) in self._unmet:
            return dict(self._unmet[key])
        mixed, wanted = request.commit, request.gates
        changed = commits.changed_files(self._context.root, old, mixed)
        expected = list(map(comparison.claimed, self._results(old, wanted), self._results(after, wanted)))
        found: Faults = {}
        for gate, claim, run in zip(wanted, expected, self._run(request), strict=True):
            faults = comparison.unmet(claim, run, changed)
            if confirm and _without(faults, foreseen):
                again = comparison.unmet(claim, self._once(mixed, gate), changed)
                faults = {id: why for id, why in faults.items() if id in again}
            found |= faults
        if confirm and _without(found, foreseen):
            if self.known.drop_reused(old):  # nobody is blamed on the word of an earlier run
                return self._old_tests_on(after, old, edits, gates, foreseen, confirm=True)
            self._unmet[key] = dict(found)
        return found

    def _unmet_key(self, old: str, after: str, request: GateRequest) -> tuple[str, ...]:
        return *map(self.known.tree_of, (old, after)), *(gate.command for gate in request.gates)

    def _old_tests_request(self, after: str, edits: Edits, gates: list[Gate]) -> GateRequest:
        # A linter has nothing to say of old tests, but its own settings may have been loosened.
        only_tests = all(map(is_test_file, edits))
        gates = [gate for gate in gates if edits and (gate.kind == "test" or not only_tests)]
        mixed = self._edited_commit(after, frozenset(edits.items())) if gates else after
        return GateRequest(mixed, gates, frozenset(gate.command for gate in gates), may_share=True)

    def _results(self, commit: str, gates: list[Gate]) -> list[GateRun]:
        """How the gates do on a commit, from memory where they have run on its tree."""
        runs = self.known.on(commit)
        is_known = all(gate.command in runs for gate in gates)
        # Another thread may be making this very run, as when a draft is ready before the base is tried.
        with nullcontext() if is_known else self._finding_out:
            runs |= self.known.on(commit)
            if wanted := [gate for gate in gates if gate.command not in runs]:
                request = GateRequest(commit, wanted, frozenset(gate.command for gate in wanted))
                runs |= {run.command: run for run in self._run(request)}
            self.known.add(commit, runs)
        return [runs[gate.command] for gate in gates]

    def _note_failed(self, run: GateRun, tests: Collection[str]) -> None:
        self._likely.failed_lately = {run.tests[id].file for id in tests if id in run.tests}

    def _once(self, commit: str, gate: Gate) -> GateRun:
        return self._run(GateRequest(commit, [gate]))[0]

    def _commit_with(self, parent: str, edits: frozenset[tuple[str, bytes | None]]) -> str:
        return self._commit(commits.with_files(self._context.root, parent, dict(edits)), parent)

    def _commit(self, tree: str, parent: str) -> str:
        return commits.commit_tree(self._context.root, tree, [parent], "For the gates\n", self._identity)


def _to_run(gates: Sequence[Gate], must_pass: Collection[str]) -> tuple[list[Gate], list[Gate]]:
    """The gates that can run, and the change's own checks that are not among them."""
    known = {gate.command for gate in gates}
    own = [Gate(command, "verify", green=True) for command in must_pass if command not in known]
    return [gate for gate in gates if not gate.not_run], own


def _without(faults: Faults, tests: Collection[str]) -> Faults:
    return {id: why for id, why in faults.items() if id not in tests}


def _may_fail(gates: Sequence[Gate], must_pass: Collection[str]) -> frozenset[str]:
    return frozenset(gate.command for gate in gates if not gate.green).difference(must_pass)


def _edited(old_tests: Collection[str], changed: dict[str, str]) -> list[str]:
    return [path for path in old_tests if changed.get(path) != "A" or not is_test_file(path)]


def _only_new_tests_fail(old: GateRun, run: GateRun, faults: Faults) -> bool:
    """Then a run without the change could not show those failures, since it lacks the tests."""
    passed = set(with_status(old, "passed"))
    still_pass = passed and passed.issubset(with_status(run, "passed"))
    return bool(still_pass) and all(id in run.tests and id not in old.tests for id in faults)


def _note(gate: Gate, run: GateRun) -> None:
    gate.is_reused, gate.footprint = run.is_reused, run.footprint
    if run.footprint.shared:
        gate.runs_alone = gate.runs_alone or f"it uses {run.footprint.shared}"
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
