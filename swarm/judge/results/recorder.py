"""Recording one run of a gate, test by test."""

import json
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from swarm.judge.results.cargo import CargoOutput
from swarm.judge.results.injection import inject
from swarm.judge.results.junit import read_cases
from swarm.judge.results.survey import survey
from swarm.judge.results.table import STATUSES, ResultTable, TestResult
from swarm.judge.results.text import plain

MAX_RECORD_BYTES = 1_000_000
MAX_SCRIPT_BYTES = 200_000
MAX_SCRIPTS = 500


class Recorder:
    """Run `command` with `sh -c` in the tree, with `variables` added, and pass its output to `on_line`.

    Args:
        scratch: an empty folder outside the tree, which the command can write to.
        inherited: the variables that the command would get without the recorder.
    """

    def __init__(self, command: str, tree: Path, scratch: Path, inherited: Mapping[str, str]) -> None:
        self._tree, self._scratch = tree, scratch.resolve()
        self._temporary = inherited.get("TMPDIR")
        self._cargo = CargoOutput()
        self._old_reports, scripts = survey(tree)
        self.command = command
        self.variables = inject(self._scratch, inherited, [command, *map(_start_of, scripts[:MAX_SCRIPTS])])

    def select(self, files: Sequence[str]) -> None:
        """Have the hooks leave out the tests of all other files. With none, every test runs."""
        if files:
            (self._scratch / "only.json").write_text(
                json.dumps([str(self._tree.resolve() / each) for each in files])
            )

    def on_line(self, line: str) -> None:
        self._cargo.read(plain(line))

    def results(self) -> dict[str, TestResult]:
        """Each test's result by its id, once the command has ended. Empty if no runner was recognised."""
        table = ResultTable(self._tree, self._temporary)
        runs = [_add_run(table, path) for path in sorted((self._scratch / "records").glob("*.jsonl"))]
        for case in self._cargo.cases():
            table.add(*case)
        for report in sorted((self._scratch / "records").glob("*.ctest")):
            for case in read_cases(report) if report.is_file() else ():
                table.add(*case)
        for report, written in sorted(survey(self._tree)[0].items()):
            if self._old_reports.get(report) == written:
                continue
            # A report written while a hooked runner ran repeats its results, or comes from one of its tests.
            # Maven and Gradle, which may be running beside it, are known by their reports' names.
            if report.name.startswith("TEST-") or not any(written in run for run in runs):
                for case in read_cases(report):
                    file = table.inside(str(self._tree / case.file)) if case.file else None
                    table.add(*case._replace(file=file or ""))
        return table.results()


def _start_of(path: str) -> str:
    with suppress(OSError), open(path, errors="replace") as script:
        return script.read(MAX_SCRIPT_BYTES)
    return ""


def _add_run(table: ResultTable, path: Path) -> range:
    """Add what one hooked runner wrote (see hooks/records.py). Returns when it ran, in nanoseconds."""
    about = path.lstat()
    records = _records(path) if stat.S_ISREG(about.st_mode) else iter(())
    head = next(records, {})
    if not isinstance(head.get("started"), int):
        return range(0)
    folder = table.inside(str(head.get("folder")))
    unfinished: set[tuple[str, str, str]] = set()

    def add(file: str, group: str, name: str, status: Any, message: str) -> None:
        inside = table.inside(file)
        if folder is None and inside is None:
            return  # a test of the project started this runner on a project of its own making
        installed = file.partition("/site-packages/")[2]
        group = group or installed or inside or os.path.basename(file) or (folder or "").removesuffix(".")
        table.add(group, name, status, message, "" if installed else inside or "")

    for record in records:
        test = str(record.get("file", "")), str(record.get("group", "")), str(record.get("name", ""))
        if record.get("status") == "started":
            unfinished.add(test)
        elif record.get("status") in STATUSES:
            unfinished.discard(test)
            add(*test, record["status"], str(record.get("message", "")))
    for test in unfinished:
        add(*test, "failed", "The test did not finish: its process crashed, exited or was stopped.")
    if (report := path.with_suffix(".xml")).is_file():
        for case in read_cases(report):
            name = case.name if case.group == case.file else f"{case.group} > {case.name}"
            name = name.removesuffix("(unhandled error)")  # Bun's name for a file that fails to load
            add(os.path.join(str(head.get("folder")), case.file), "", name, case.status, case.message)
    return range(head["started"], about.st_mtime_ns + 1)


def _records(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(OSError), path.open("rb") as lines:
        while line := lines.readline(MAX_RECORD_BYTES):
            with suppress(ValueError, RecursionError):  # a killed process leaves half a line
                if isinstance(record := json.loads(line.decode()), dict):
                    yield record
