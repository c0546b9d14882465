"""Reading JUnit XML reports."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from swarm.judge.results.table import Status

MAX_REPORT_BYTES = 500_000_000


class Case(NamedTuple):
    group: str
    name: str
    status: Status
    message: str
    file: str


def read_cases(report: Path) -> Iterator[Case]:
    """The report's test cases, as far as it is well formed. Any other XML file has none."""
    with suppress(ElementTree.ParseError, OSError, ValueError, LookupError), report.open("rb") as stream:
        if report.stat().st_size > MAX_REPORT_BYTES:
            return
        suites: list[str] = []
        for event, element in ElementTree.iterparse(stream, ("start", "end")):
            tag = _tag(element)
            if tag in ("testsuite", "testsuites"):
                if event == "start":
                    suites.append(element.get("name", ""))
                else:
                    suites.pop()
            elif not suites:
                return
            elif event == "end" and tag == "testcase":
                yield _case(element, suites[-1])
                element.clear()


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _case(element: ElementTree.Element, suite: str) -> Case:
    status: Status = "skipped" if element.get("status") in ("notrun", "disabled", "skipped") else "passed"
    message = ""
    for child in element:
        if _tag(child) in ("failure", "error"):
            summary, detail = child.get("message", ""), child.text or ""
            # CTest says only that a test failed. Why is in what the test printed.
            detail = detail or element.findtext("system-out", "")
            status, message = "failed", detail if summary in detail else f"{summary}\n{detail}"
            break
        if _tag(child) == "skipped":
            status = "skipped"
    # RSpec names an example that has no description by its line.
    name = re.sub(r"(?<=\.rb):\d+", "", element.get("name", ""))
    group = element.get("classname") or suite
    return Case("" if group == name else group, name, status, message, element.get("file", ""))
