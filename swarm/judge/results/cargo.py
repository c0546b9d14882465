"""Reading `cargo test`'s output, which is all that stable Rust offers."""

import re
from collections.abc import Iterator

from swarm.judge.results.junit import Case
from swarm.judge.results.table import MAX_TESTS, TestStatus
from swarm.judge.results.text import MAX_MESSAGE_CHARS

_TARGET = re.compile(r"\s+Running (?:unittests )?(?>(\S.*?\.rs) \()(?:.*/)?([^/]+)-[0-9a-f]{16}(?:\.\w+)?\)$")
# With --verbose Cargo shows each command instead, the compiler's among them.
_COMMAND = re.compile(r"\s+Running `(?!.*--crate-name).*/([^/\s]+)-[0-9a-f]{16}['` ]")
_DOCS = re.compile(r"\s+Doc-tests (\S+)$")
_START = re.compile(r"running \d+ tests?$")
_TEST = re.compile(r"test (\S+|(?>\S.*? - ).*?\(line \d+\))(?: - [a-z ]+)? \.\.\. ?(ok|FAILED|ignored)?")
_OUTPUT = re.compile(r"---- (.+) stdout ----$")
_NOT_COMPILED = re.compile(r"error: could not compile `([^`]+)`")
_NOISE = re.compile(r"note: run with `RUST_BACKTRACE|\s*$")


def _target_in(line: str) -> str:
    """The test program that the line announces, if any."""
    if found := _TARGET.match(line):
        return f"{found[2]} {found[1]}"
    if found := _DOCS.match(line):
        return f"{found[1]} doc"
    return found[1] if (found := _COMMAND.match(line)) else ""


class CargoOutput:
    def __init__(self) -> None:
        self._cases: list[Case] = []
        self._target = ""
        self._tests: dict[str, TestStatus] | None = None  # of the test program that is running
        self._output: dict[str, str] = {}
        self._quoted: str | None = None  # the test whose captured output is being shown
        self._in_summary = False
        self._errors = ""
        self._in_error = False
        self._not_compiled: set[str] = set()

    def read(self, line: str) -> None:
        if self._tests is not None:
            self._read_test_program(line, self._tests)
        elif target := _target_in(line):
            self._target = target
        elif self._target and _START.match(line):
            self._tests = {}
        elif found := _NOT_COMPILED.match(line):
            if found[1] not in self._not_compiled:
                self._not_compiled.add(found[1])
                self._keep(Case(found[1], "", "failed", self._errors or line, ""))
        else:
            self._in_error = line.startswith(("error[", "error: ")) or (self._in_error and bool(line))
            if self._in_error and len(self._errors) < MAX_MESSAGE_CHARS:
                self._errors += line[:MAX_MESSAGE_CHARS] + "\n"

    def cases(self) -> Iterator[Case]:
        if self._tests is not None:
            self._end_test_program("The test program did not finish.")
        yield from self._cases

    def _read_test_program(self, line: str, tests: dict[str, TestStatus]) -> None:
        if (found := _OUTPUT.match(line)) and found[1] in tests:
            self._quoted = found[1]
        elif line in ("failures:", "successes:"):
            self._in_summary = line == "failures:"
        elif self._in_summary and line.startswith("    ") and line[4:] in tests:
            tests[line[4:]], self._quoted = "failed", None
        elif self._quoted is not None and (self._in_summary or not line.startswith("test result: ok")):
            # Captured output may quote another run of Cargo, so nothing in it counts as a result.
            if not _NOISE.match(line):
                self._quote(self._quoted, line)
        elif line.startswith("test result: "):
            self._end_test_program()
        elif line.startswith(("error: test failed", "error: doctest failed")):
            self._end_test_program(self._output.get("", "") + "The test program crashed.")
        elif _target_in(line):
            self._end_test_program("The test program ended before its last test.")
            self.read(line)
        elif (found := _TEST.search(line[:MAX_MESSAGE_CHARS])) and len(tests) <= MAX_TESTS:
            # With --nocapture a test's own output may stand in place of the verdict. The summary settles it.
            verdicts: dict[str, TestStatus] = {"FAILED": "failed", "ignored": "skipped"}
            tests[found[1]] = verdicts.get(found[2], "passed")
        elif not _NOISE.match(line):
            self._quote("", line)

    def _quote(self, name: str, line: str) -> None:
        """Keep the end of a test's output, where the panic is, but not the backtrace after it."""
        kept = self._output.get(name, "")
        if not kept.endswith("stack backtrace:\n") or not name:
            self._output[name] = f"{kept}{line}\n"[-MAX_MESSAGE_CHARS:]

    def _end_test_program(self, problem: str = "") -> None:
        for name, status in (self._tests or {}).items():
            message = self._output.get(name) or self._output.get("", "") if status == "failed" else ""
            self._keep(Case(self._target, re.sub(r" ?(- )?\(line \d+\)", "", name), status, message, ""))
        if problem:
            self._keep(Case(self._target, "", "failed", problem, ""))
        self._tests, self._output, self._quoted, self._in_summary = None, {}, None, False

    def _keep(self, case: Case) -> None:
        if len(self._cases) <= MAX_TESTS:
            self._cases.append(case)
