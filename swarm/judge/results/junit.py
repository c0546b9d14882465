"""Reading JUnit XML reports."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from swarm.judge.results.table import TestStatus
from swarm.judge.results.text import MAX_MESSAGE_CHARS, shortened

MAX_REPORT_BYTES = 500_000_000
MAX_TAG_CHARS = 20_000_000
MAX_DEPTH = 100

_CHUNK_CHARS = 1_000_000
# Runners copy a test's colour codes into their reports, though XML forbids them even as references.
_FORBIDDEN = re.compile(
    r"(?:[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcefBCEF]|1[0-9a-fA-F]));)(?:\[[\d;]*m)?"
)
_SUITES = ("testsuite", "testsuites")


class Case(NamedTuple):
    group: str
    name: str
    status: TestStatus
    message: str
    file: str


def read_cases(report: Path) -> Iterator[Case]:
    """The report's test cases. Any other XML file has none.

    One that cannot be read to its end adds a failure, since the rest of it could hold one.
    """
    reader = _Reader()
    # A test may have printed any bytes. As escapes they stop nothing, and two names stay apart.
    with suppress(OSError), report.open(encoding=_encoding(report), errors="backslashreplace") as stream:
        is_too_large = report.stat().st_size > MAX_REPORT_BYTES
        try:
            while chunk := stream.read(_CHUNK_CHARS) + stream.readline(_CHUNK_CHARS):
                reader.feed(chunk)
                yield from reader.take()
                if is_too_large:  # Its start has shown whether it is a report at all.
                    raise ValueError(f"it has over {MAX_REPORT_BYTES:,} bytes")
            reader.parser.Parse("", True)
        except (expat.ExpatError, ValueError) as error:
            if reader.suites:
                said = f"The report {report.name} cannot be read to its end: {error}."
                reader.cases.append(Case(reader.suites[-1], "", "failed", said, ""))
        yield from reader.take()


def _encoding(report: Path) -> str:
    """By XML's rule: the byte order mark's, or else the declared one if the parser accepts it."""
    with report.open("rb") as file:
        start = file.read(1000).lstrip()
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared: list[str | None] = []
    parser = expat.ParserCreate()
    parser.XmlDeclHandler = lambda _version, encoding, _standalone: declared.append(encoding)
    # .NET programs declare UTF-16 in files that they save as UTF-8.
    with suppress(expat.ExpatError, LookupError, ValueError):
        if start.startswith(b"<?xml "):
            parser.Parse(start[: start.index(b">") + 1])
    # A declaration that the parser refused is reported to the handler too.
    return (declared[0] if declared and not parser.ErrorCode else None) or "utf-8"


class _Reader:
    """It builds no tree, so a huge report takes little memory."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.suites: list[str] = []
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = self._text
        self._has_begun = False
        self._unparsed = 0  # characters since the last event
        self._open: list[str] = []
        self._case: dict[str, str] = {}
        self._children: dict[str, dict[str, str]] = {}  # of the open case: the first of each tag

    def feed(self, chunk: str) -> None:
        text = _FORBIDDEN.sub("", chunk)
        if not self._has_begun:  # a byte order mark or a blank line may stand before the declaration
            text, self._has_begun = text.lstrip("\ufeff \t\n"), True
        self._unparsed += len(text)
        if self._unparsed > MAX_TAG_CHARS:
            raise ValueError(f"a tag has over {MAX_TAG_CHARS:,} characters")
        self.parser.Parse(text)

    def take(self) -> list[Case]:
        cases, self.cases = self.cases, []
        return cases

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag, self._unparsed = name.rpartition(":")[2], 0
        if tag in _SUITES:
            self.suites.append(attributes.get("name", ""))
        elif not self.suites:
            raise ValueError("it is no JUnit report")
        elif tag == "testcase":
            self._case, self._children = attributes, {}
        elif self._open[-1] == "testcase":
            self._children.setdefault(tag, {"message": attributes.get("message", ""), "text": ""})
        self._open.append(tag)
        if len(self._open) > MAX_DEPTH:
            raise ValueError(f"it is nested over {MAX_DEPTH} deep")

    def _text(self, text: str) -> None:
        self._unparsed = 0
        if self._open[-2:-1] == ["testcase"] and (child := self._children.get(self._open[-1])):
            child["text"] = shortened(child["text"] + text, 10 * MAX_MESSAGE_CHARS)

    def _end(self, _: str) -> None:
        if (tag := self._open.pop()) in _SUITES:
            self.suites.pop()
        elif tag == "testcase":
            self.cases.append(_case(self._case, self._children, self.suites[-1]))


def _case(attributes: dict[str, str], children: dict[str, dict[str, str]], suite: str) -> Case:
    is_skipped = "skipped" in children or attributes.get("status") in ("notrun", "disabled", "skipped")
    status: TestStatus = "skipped" if is_skipped else "passed"
    message = ""
    if failure := children.get("failure") or children.get("error"):
        # CTest says only that a test failed. Why is in what the test printed.
        summary, detail = (
            failure["message"],
            failure["text"] or children.get("system-out", {}).get("text", ""),
        )
        status, message = "failed", detail if summary in detail else f"{summary}\n{detail}"
    # RSpec names an example that has no description by its line.
    name = re.sub(r"(?<=\.rb):\d+", "", attributes.get("name", ""))
    group = attributes.get("classname") or suite
    return Case("" if group == name else group, name, status, message, attributes.get("file", ""))
