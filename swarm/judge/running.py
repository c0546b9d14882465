"""Running gates on a clean checkout of a commit."""

import math
import os
import re
import shlex
import shutil
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from swarm.environments import SetupFailed
from swarm.judge.footprint import watching
from swarm.judge.results import Recorder, TestResult, plain
from swarm.model.gates import Footprint, Gate
from swarm.workspace.context import RunContext
from swarm.workspace.places import gate_log
from swarm.workspace.workspace import Workspace, gate_workspace

MAX_DIAGNOSED_FILES = 10_000
MAX_QUOTED_COMPLAINTS = 20_000
MAX_COMPLAINT_CHARS = 200
# `src/a.py:3`, `src/a.ts(3,5)`, or a path on a line of its own with `  3:5  error` under it.
_LOCATION = re.compile(r"(?:^|[\s>])([\w@.+/-]{1,300}\.\w{1,8})(?:[:(]\d+|$)")
_UNDER_A_PATH = re.compile(r"\s+\d+:\d+\s+error")


@dataclass(frozen=True)
class GateRequest:
    commit: str
    gates: list[Gate]
    may_fail: frozenset[str] = frozenset()  # the commands after whose failure the rest still run
    only_prepare: bool = False  # make the environment and look for the programs, but run nothing
    may_share: bool = False  # other runs may go on beside it, since a failure would be confirmed
    only_files: tuple[str, ...] = ()  # runners that we can hook leave out the tests of all other files
    max_seconds: float | None = None  # for each gate, if that is less than the config allows
    slot: int = 0  # runs that overlap have different ones


@dataclass
class GateRun:
    command: str
    passed: bool
    output: str = ""  # its last lines
    tests: dict[str, TestResult] = field(default_factory=dict)
    # What its output says of each file that it points at. Past a limit the entries are empty.
    diagnostics: dict[str, list[str]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)  # programs that are not installed
    finished: bool = True  # False if it ran out of time
    no_environment: bool = False  # the commit's packages could not be installed
    footprint: Footprint = field(default_factory=Footprint)
    had_company: bool = False  # another run of the gates overlapped it
    is_reused: bool = False  # from an earlier run of Hiveswarm


class Stopped(Exception):
    """The run is stopping, so the gates gave no answer."""


GateRunner = Callable[[GateRequest], list[GateRun]]


def run_gates(context: RunContext, stop: threading.Event, request: GateRequest) -> list[GateRun]:
    """Run them in order, up to the first failure that counts."""
    if not request.gates:
        return []
    workspace = Workspace(context, gate_workspace(request.slot))
    log = gate_log(context.logs, request.slot)
    try:
        workspace.reset(request.commit, log, stop)
    except SetupFailed as failure:  # the change under test may have broken it
        if stop.is_set():
            raise Stopped from None
        return [GateRun(gate.command, False, failure.message, no_environment=True) for gate in request.gates]
    runs = []
    for gate in request.gates:
        if request.only_prepare:
            runs.append(GateRun(gate.command, True, missing=_missing(workspace, gate, log, stop)))
            continue
        runs.append(_run(workspace, gate, request, log, stop))
        if stop.is_set():
            raise Stopped
        if not runs[-1].passed and gate.command not in request.may_fail:
            break
    return runs


def _run(workspace: Workspace, gate: Gate, request: GateRequest, log: Path, stop: threading.Event) -> GateRun:
    seconds = min(workspace.context.gate_seconds, request.max_seconds or math.inf)
    diagnostics = _Diagnostics(workspace.path)
    scratch = Path(tempfile.mkdtemp(dir=workspace.scratch))
    recorder = Recorder(gate.command, workspace.path, scratch, {**os.environ, **workspace.environment()})
    recorder.select(request.only_files)

    def on_line(line: str) -> None:
        recorder.on_line(line)
        diagnostics.read(line)

    # With CI set, test runners neither watch for changes nor write new snapshots.
    with watching(workspace.folder, workspace.ports) as footprint:
        ended = workspace.shell(
            recorder.command, log, seconds, stop, recorder.variables | {"CI": "true"}, on_line
        )
    finished = ended.ending == "exited"
    how = f"exit code {ended.code}" if finished else f"over {seconds:g} s"
    mask = workspace.context.secrets.mask
    tests = {
        mask(id): TestResult(test.status, mask(test.message), test.file)
        for id, test in recorder.results().items()
    }
    # Whoever reads this works in another folder, so a path into this one would mislead them.
    tail = plain(ended.tail).replace(f"{workspace.path}/", "")
    output = f"{tail.strip()}\n({how})".strip()
    passed = finished and ended.code == 0
    return GateRun(
        gate.command, passed, output, tests, diagnostics.by_file, [], finished, footprint=footprint
    )


def _missing(workspace: Workspace, gate: Gate, log: Path, stop: threading.Event) -> list[str]:
    path = workspace.environment().get("PATH", os.environ.get("PATH", os.defpath))
    if gate.programs:  # it was detected; a run with named gates starts without importing discovery
        from swarm.judge.discovery import Check, missing_programs

        check = Check(gate.command, gate.folder, gate.kind, "", tuple(gate.programs))
        return missing_programs(check, workspace.path, path)
    # A script of the project's may be a subtask's to write, so only a bare name must be there already.
    first = re.match(r"([\w.+-]+)(\s|$)", gate.command)
    if not first or shutil.which(first[1], path=path):
        return []
    is_builtin = workspace.run(["sh", "-c", f"command -v {shlex.quote(first[1])}"], log, 60, stop).code == 0
    return [] if is_builtin else [first[1]]


class _Diagnostics:
    """Notes a linter's complaints for each file, so that one that was red already can still be compared."""

    def __init__(self, tree: Path) -> None:
        self.by_file: dict[str, list[str]] = {}
        self._top = f"{tree}/"
        self._file = self._previous = ""
        self._count = 0

    def read(self, line: str) -> None:
        line = plain(line[:1000]).replace(self._top, "")
        if found := _LOCATION.search(line):
            self._file = found[1].removeprefix("./")
        said = line.strip()[:MAX_COMPLAINT_CHARS]
        if (found or _UNDER_A_PATH.match(line)) and len(self.by_file) < MAX_DIAGNOSED_FILES:
            # Ruff and rustc give the message on one line, and its place on the next.
            complaint = f"{self._previous} {said}" if said.startswith("-->") else said
            self._count += 1
            self.by_file.setdefault(self._file, []).append(
                complaint if self._count <= MAX_QUOTED_COMPLAINTS else ""
            )
        self._previous = said
