"""Recording what `go test -json` prints."""

from __future__ import annotations

import json
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .records import Records

MAX_OUTPUT_LINES = 200  # kept for each test that is running

_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- (PASS|SKIP): )|PASS$")
_NOT_BUILT = re.compile(rb"FAIL\t(\S+) \[(?:build|setup) failed\]")  # older versions give this no event


def relay(lines: Iterable[bytes], records: Records, flags: set[str]) -> None:
    """Record each event, and print what `go test` would have printed with only these flags."""
    events = _Events(records)
    for line in lines:
        try:
            event = dict(json.loads(line.decode(errors="replace")))
        except (ValueError, TypeError):
            shown = line
            if found := _NOT_BUILT.match(line):
                events.read({"Action": "fail", "Package": found[1].decode(errors="replace")})
        else:
            brief = events.read(event)
            text = event.get("Output", "") if "v" in flags else brief
            shown = line if "json" in flags else text.encode(errors="replace")
        if shown:
            sys.stdout.buffer.write(shown)
            sys.stdout.buffer.flush()


def tests_in(files: list[str]) -> list[str]:
    names = []
    for path in files:
        with suppress(OSError), open(path, errors="replace") as file:
            names += re.findall(r"^func ((?:Test|Example)\w*)\(", file.read(), re.MULTILINE)
    return names


class _Events:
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
        elif text and not _FRAMING.match(text):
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
