"""Collecting results under ids that are the same in every commit, workspace and run."""

import hashlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from swarm.judge.results.text import MAX_MESSAGE_CHARS, plain, shortened

MAX_TESTS = 1_000_000
MAX_ID_CHARS = 300
MAX_FULL_MESSAGES = 1_000  # later failures keep only a short message
SHORT_MESSAGE_CHARS = 200

TestStatus = Literal["passed", "failed", "skipped"]
STATUSES: tuple[TestStatus, ...] = ("passed", "failed", "skipped")

# Parts of a name that differ from run to run, or when lines shift.
_VOLATILE = re.compile(
    r"(?<=0x)[0-9a-fA-F]{9,16}\b"
    r"|(?<=[\w;]@)[0-9a-f]{6,8}\b(?!\.)"  # Java's default toString()
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b\d{4}-\d\d-\d\d[T _]\d\d:\d\d:\d\d\.\d+"
    r"|(?<=line:)\d+,column:\d+"
)
_LIBRARY_FRAME = re.compile(
    r"^[ \t]+(?:at|❯) .*(?:node_modules|node:|<anonymous>\)|\b(?:org\.junit|java\.base)\b).*\n?",  # noqa: RUF001
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class TestResult:
    __test__: ClassVar[bool] = False  # pytest would collect it by its name

    status: TestStatus
    message: str = ""
    file: str = ""  # from the top of the tree, if known


class ResultTable:
    def __init__(self, tree: Path, temporary: str | None) -> None:
        self._tree = os.path.realpath(tree)
        places = {self._tree: "", os.path.abspath(tree): ""}
        if temporary and len(temporary) > 1:
            places.setdefault(temporary.rstrip("/"), "$TMPDIR")
        self._places = sorted(places.items(), key=lambda place: -len(place[0]))
        self._found: defaultdict[str, list[TestResult]] = defaultdict(list)
        self._files: dict[str, str | None] = {"": None}
        self._count = 0
        self._messages = 0

    def inside(self, path: str) -> str | None:
        """An absolute path from the top of the tree, or None if it is elsewhere."""
        if path not in self._files:
            relative = os.path.relpath(os.path.realpath(plain(path)), self._tree)
            self._files[path] = None if relative.split("/")[0] == ".." else relative
        return self._files[path]

    def add(self, group: str, name: str, status: TestStatus, message: str = "", file: str = "") -> None:
        """Add a test of a file, package or class. With no name, the result is that of the whole group."""
        self._count += 1
        if self._count > MAX_TESTS:
            return
        if status == "failed":
            self._messages += 1
        limit = MAX_MESSAGE_CHARS if self._messages <= MAX_FULL_MESSAGES else SHORT_MESSAGE_CHARS
        if message:
            message = self._portable(shortened(message, 10 * MAX_MESSAGE_CHARS))
            message = shortened(_LIBRARY_FRAME.sub("", message).strip(), limit)
        self._found[self._id(group, name)].append(TestResult(status, message, file))

    def results(self) -> dict[str, TestResult]:
        """Tests that share a name are numbered with the passing ones first, so run order does not matter.

        Past the limit there are no results, because a part of them would look like removed tests.
        """
        if self._count > MAX_TESTS:
            return {}
        results = {}
        for name, found in sorted(self._found.items()):
            number = 1
            for index, result in enumerate(sorted(found, key=lambda one: STATUSES.index(one.status))):
                key = name
                while index and key in self._found:
                    number += 1
                    key = f"{name} ({number})"
                results[key] = result
        return results

    def _id(self, group: str, name: str) -> str:
        text = self._portable("::".join(part for part in (group, name) if part))
        text = _VOLATILE.sub("*", text).replace("\n", "\\n")
        if len(text) <= MAX_ID_CHARS:
            return text
        return f"{text[: MAX_ID_CHARS - 11]}...{hashlib.sha256(text.encode()).hexdigest()[:8]}"

    def _portable(self, text: str) -> str:
        text = plain(text)
        for path, name in self._places:
            if path in text:
                text = text.replace(f"file://{path}", path)
                text = text.replace(f"{path}/", f"{name}/" if name else "").replace(path, name or ".")
        return text
