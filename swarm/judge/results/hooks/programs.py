"""What the shims for `go`, `cargo` and `bun` do with a command that may run tests."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any, NoReturn

from .records import Records, hide_hooks, selected_files

MAX_OUTPUT_LINES = 200  # kept for each Go test that is running

_GO_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- (PASS|SKIP): )|PASS$")


def main(scratch: str, real: str, args: list[str]) -> NoReturn:
    """Run the real program, and end as it does."""
    program = os.path.basename(real)
    at = _subcommand(args)
    if args[at : at + 1] == ["test"] or (program == "cargo" and args[at : at + 1] == ["t"]):
        hide_hooks(scratch)
        before, after = [real, *args[: at + 1]], args[at + 1 :]
        with suppress(OSError):  # the records cannot be written
            {"go": _go, "cargo": _cargo, "bun": _bun}[program](scratch, before, after)
    _become([real, *args])


def _subcommand(args: list[str]) -> int:
    at = 0
    while at < len(args) and args[at].startswith(("-", "+")):
        at += 2 if args[at] in ("-C", "-Z", "--config", "--color") else 1
    return at


def _become(argv: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a child would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


def _end_like(child: subprocess.Popen[bytes], records: Records) -> NoReturn:
    code = child.wait()
    records.close()
    sys.exit(code if code >= 0 else 128 - code)


def _cargo(scratch: str, before: list[str], after: list[str]) -> NoReturn:
    """Have Cargo name every test and run every test program. The recorder reads its output."""
    own = after[: after.index("--")] if "--" in after else after
    added = [] if "--no-fail-fast" in own else ["--no-fail-fast"]
    os.environ["CARGO_TERM_QUIET"] = "false"
    _become([arg for arg in before + added + after if arg not in ("-q", "--quiet")])


def _bun(scratch: str, before: list[str], after: list[str]) -> None:
    """Have Bun write a JUnit report beside the records, unless the project has chosen a reporter."""
    settings = ""
    with suppress(OSError), open("bunfig.toml", errors="replace") as file:
        settings = file.read()
    if "junit" in settings or any(arg.startswith("--reporter") for arg in after):
        return
    records = Records(scratch)
    report = ["--reporter=junit", f"--reporter-outfile={os.path.splitext(records.path)[0]}.xml"]
    kept = [arg for arg in after if not arg.startswith("--bail=")]
    _end_like(subprocess.Popen(before + report + kept), records)


def _go(scratch: str, before: list[str], after: list[str]) -> None:
    """Run `go test -json`, and print what the command as given would have printed.

    GOFLAGS=-json would reach `go vet` too, which then exits with 0 whatever it finds.
    """
    given = after + os.environ.get("GOFLAGS", "").split()
    flags = {arg.lstrip("-").partition("=")[0] for arg in given if arg.startswith("-")}
    if flags & {"c", "n", "h", "help", "list", "bench", "fuzz"}:
        return
    first = {"-C": 2, "-C=": 1}.get(after[0][:3], 0) if after else 0  # -C must stay the first flag
    # Go's cache of results does not know what a test's subprocesses read, and would hide a flaky test.
    added = ["-json"] if "count" in flags else ["-json", "-count=1"]
    names = _go_tests_in(selected_files(scratch))
    if names:  # a `-run` of the project's comes later, and wins
        added.append(f"-run=^({'|'.join(names)})$")
    rest = [arg for arg in after[first:] if arg not in ("-failfast", "--failfast")]
    records = Records(scratch)
    child = subprocess.Popen(before + after[:first] + added + rest, stdout=subprocess.PIPE)
    events = _GoEvents(records)
    for line in child.stdout or ():
        try:
            event = dict(json.loads(line))
        except (ValueError, TypeError):
            shown = line
        else:
            brief = events.read(event)
            text = event.get("Output", "") if "v" in flags else brief
            shown = line if "json" in flags else text.encode(errors="replace")
        if shown:
            sys.stdout.buffer.write(shown)
            sys.stdout.buffer.flush()
    _end_like(child, records)


def _go_tests_in(files: list[str]) -> list[str]:
    names = []
    for path in files:
        with suppress(OSError), open(path, errors="replace") as file:
            names += re.findall(r"^func ((?:Test|Example)\w*)\(", file.read(), re.MULTILINE)
    return names


class _GoEvents:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._output: dict[tuple[str, str], deque[str]] = defaultdict(lambda: deque(maxlen=MAX_OUTPUT_LINES))
        self._explained: set[str] = set()  # packages in which a test has failed

    def read(self, event: dict[str, Any]) -> str:
        """Record an event, and return what Go prints for it without -v."""
        action, text = event.get("Action"), event.get("Output", "")
        package, test = event.get("Package") or event.get("ImportPath", ""), event.get("Test", "")
        if action == "run":
            self._output[package, test].clear()
            self._records.add("started", group=package, name=test)
        elif text and not _GO_FRAMING.match(text):
            self._output[package, test].append(text)
            return "" if test else str(text)
        elif action in ("pass", "skip") and test:
            self._output.pop((package, test), None)
            self._records.add("passed" if action == "pass" else "skipped", group=package, name=test)
        elif action == "fail" and test:
            return self._fail(package, test)
        elif action == "fail":
            # A timeout or an exit leaves tests without a verdict.
            unfinished = [name for owner, name in self._output if owner == package and name]
            shown = "".join(self._fail(package, name) for name in unfinished)
            if package not in self._explained:
                message = "".join(self._output[event.get("FailedBuild") or package, ""])
                self._records.add("failed", group=package, message=message)
            return shown
        return ""

    def _fail(self, package: str, test: str) -> str:
        lines = self._output.pop((package, test), ())
        message = "".join(line for line in lines if not line.lstrip().startswith("--- FAIL"))
        self._explained.add(package)
        self._records.add("failed", group=package, name=test, message=message)
        return "".join(lines)
