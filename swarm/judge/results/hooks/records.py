"""The file in which one run of a test runner leaves its results. node.cjs writes the same format.

Each line is a JSON object. The first has `folder` and `started`. The others have `status`, and any of `file`
(absolute), `group` (in place of a file), `name` and `message`. The status `started` is replaced by a later
line for the same test, or else the test counts as failed.
"""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress

MAX_FIELD_CHARS = 20_000


class Records:
    def __init__(self, scratch: str) -> None:
        started = time.time_ns()
        self.path = os.path.join(scratch, "records", f"{started}-{os.getpid()}.jsonl")
        # Tests may replace `open` and `json.dumps` with mocks, so neither is looked up again.
        self._file = open(self.path, "ab", buffering=0)  # noqa: SIM115
        self._encode = json.JSONEncoder().encode
        self._write({"folder": os.getcwd(), "started": started})

    def add(self, status: str, **fields: str) -> None:
        half = MAX_FIELD_CHARS // 2
        for key, text in fields.items():
            if len(text) > MAX_FIELD_CHARS:
                fields[key] = text[:half] + text[-half:]
        self._write({"status": status, **fields})

    def close(self) -> None:
        self._write({})  # the file's time then says when the run ended
        with suppress(OSError):
            self._file.close()

    def _write(self, record: dict[str, object]) -> None:
        with suppress(OSError, ValueError):
            self._file.write(self._encode(record).encode() + b"\n")


def selected_files(scratch: str) -> list[str]:
    """The only files whose tests should run, by their real paths. With none, every test runs."""
    with suppress(OSError), open(os.path.join(scratch, "only.json"), "rb") as file:
        return list(json.load(file))
    return []
