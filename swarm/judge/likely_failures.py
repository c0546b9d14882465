"""Rejecting a change early, by running only the tests that cover it or that have just failed.

This can never pass a change. The full gates decide that.
"""

from dataclasses import replace

from swarm.judge.comparison import Faults, with_status
from swarm.judge.relevance import covering_tests
from swarm.judge.results.test_files import TEST_FILES
from swarm.judge.running import GateRequest, GateRun, GateRunner
from swarm.model.gates import Gate
from swarm.workspace import commits
from swarm.workspace.context import RunContext

MIN_GATE_SECONDS = 10.0
MAX_SHARE = 0.25  # of a gate's test files, and of its time
_SELECTABLE = (".py", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".mts", ".tsx", "_test.go")


class LikelyFailures:
    def __init__(self, context: RunContext, run: GateRunner) -> None:
        self.failed_lately: set[str] = set()  # test files
        self._root = context.root
        self._run = run
        self._unsuited: set[str] = set()  # gates on which it took too long, or ran no test

    def find(self, before: str, after: str, gate: Gate, old: GateRun) -> Faults:
        """The tests that pass before the change and fail twice after it. `old` is the gate's run before."""
        if gate.footprint.seconds < MIN_GATE_SECONDS or gate.command in self._unsuited:
            return {}
        if not (files := self._files(before, after, old)):
            return {}
        seconds = MAX_SHARE * gate.footprint.seconds
        request = GateRequest(after, [gate], may_share=True, only_files=files, max_seconds=seconds)
        (run,) = self._run(request)
        if not (run.finished and run.tests):
            self._unsuited.add(gate.command)
            return {}
        suspects = set(with_status(run, "failed")).intersection(with_status(old, "passed"))
        suspects -= {*gate.flaky_tests, *gate.once_flaky}  # two failures settle nothing about these
        if suspects:  # a test may need the others that were left out
            suspects &= set(with_status(self._run(replace(request, commit=before))[0], "passed"))
        if suspects:
            (again,) = self._run(replace(request, may_share=False))
            suspects &= set(with_status(again, "failed") if again.finished else ())
        return {id: test.message for id, test in run.tests.items() if id in suspects}

    def _files(self, before: str, after: str, old: GateRun) -> tuple[str, ...]:
        """Only files that the gate runs anyway. Go's results name none, and its packages stay as they are."""
        own = {test.file for test in old.tests.values()}
        if "" in own:
            own |= {path for path in TEST_FILES.of(self._root, before) if path.endswith("_test.go")}
        changed = list(commits.changed_files(self._root, before, after))
        likely = [*self.failed_lately, *changed, *covering_tests(self._root, after, changed)]
        files = sorted(path for path in own.intersection(likely) if path.endswith(_SELECTABLE))
        return tuple(files) if len(files) <= MAX_SHARE * len(own) else ()
