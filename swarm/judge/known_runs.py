"""How the gates did on trees that they have judged: in this run and, for its base, in earlier ones."""

import hashlib
import json
import os
import threading
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from hive.files import replace_text
from hive.git import git
from hive.private import private_folder
from swarm.judge.results import TestResult
from swarm.judge.running import GateRun
from swarm.model.gates import Footprint
from swarm.workspace.context import RunContext

MAX_TREES = 8  # in memory, beside the origin's
MAX_FILES = 40


class KnownRuns:
    """A tree decides its environment too, through its lock files, so commits with one tree share results."""

    def __init__(self, context: RunContext, origin: str) -> None:
        self._folder = context.logs.parent.parent / "gate-results"
        self._origin = origin
        self.tree_of = lru_cache(maxsize=100)(
            lambda commit: git(context.root, "rev-parse", f"{commit}^{{tree}}")
        )
        self._runs: dict[str, dict[str, GateRun]] = {}  # by tree and command
        self._lock = threading.Lock()

    def on(self, commit: str) -> dict[str, GateRun]:
        return dict(self._runs.get(self.tree_of(commit), {}))

    def add(self, commit: str, runs: dict[str, GateRun]) -> None:
        tree, origin = self.tree_of(commit), self.tree_of(self._origin)
        with self._lock:
            self._runs[tree] = self._runs.get(tree, {}) | runs
            self._runs[tree] = self._runs.pop(tree)  # the most recently used is last
            for oldest in [each for each in self._runs if each != origin][:-MAX_TREES]:
                del self._runs[oldest]

    def recall(self, commit: str, command: str) -> None:
        """Take in an earlier run's pass, if there is one."""
        with suppress(OSError, ValueError, KeyError, TypeError):  # it is only a cache
            kept = json.loads(self._file(commit, command).read_text())
            tests = {id: TestResult(status, file=file) for id, status, file in kept["tests"]}
            run = GateRun(
                command, True, tests=tests, footprint=Footprint(**kept["footprint"]), is_reused=True
            )
            self.add(commit, {command: run} | self.on(commit))

    def drop_reused(self, commit: str) -> bool:
        """Whether there was anything from an earlier run."""
        runs = self.on(commit)
        own = {command: run for command, run in runs.items() if not run.is_reused}
        with self._lock:
            self._runs[self.tree_of(commit)] = own
        return len(own) < len(runs)

    def keep(self, commit: str) -> None:
        """For later runs. Failures are not kept, since an old failure excuses a new one."""
        private_folder(self._folder)
        for command, run in self.on(commit).items():
            if not run.passed or any(test.status == "failed" for test in run.tests.values()):
                self._file(commit, command).unlink(missing_ok=True)
            elif not run.is_reused:
                tests = [(id, test.status, test.file) for id, test in run.tests.items()]
                text = json.dumps({"tests": tests, "footprint": asdict(run.footprint)})
                replace_text(self._file(commit, command), text)
        with suppress(FileNotFoundError):  # another run is tidying too
            for path in sorted(self._folder.glob("*.json"), key=os.path.getmtime)[:-MAX_FILES]:
                path.unlink()

    def _file(self, commit: str, command: str) -> Path:
        name = hashlib.sha256(json.dumps([self.tree_of(commit), command]).encode()).hexdigest()
        return self._folder / f"{name}.json"
