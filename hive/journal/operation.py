"""One entry of the journal, and its line of JSON."""

import json
import os
import re
from operator import itemgetter
from typing import Any, NamedTuple

from hive.credentials import refuse_credentials
from hive.errors import Refusal

MAX_CHARACTERS = 1_000_000
LAST_SECOND = 253_402_214_400  # the end of the year 9999, past which no date can be printed
_STAMP_DIGITS = 14
# Values that steer replay. They are ids and fixed words, never typed text.
STRUCTURAL = frozenset(("status", "issue_type", "parent_id", "links", "over", "claim", "replaces"))

is_id = re.compile("[0-9a-f]{24,}").fullmatch
to_json = json.JSONEncoder(
    separators=(",", ":"), ensure_ascii=False, allow_nan=False, check_circular=False
).encode
_parts = itemgetter("id", "at", "kind", "target", "actor", "data")
_scan = json.JSONDecoder().raw_decode


class Operation(NamedTuple):
    id: str  # sorts the same in every clone, and after all on its target that the author had seen
    at: float  # the author's wall clock, in seconds since 1970
    kind: str
    target: str
    actor: str
    data: dict[str, Any]


def stamp(microseconds: int) -> str:
    """The start of an id: a time, spelled so that text order is time order."""
    return f"{max(microseconds, 0):0{_STAMP_DIGITS}x}"


def next_id(now: float, latest: str | None) -> str:
    """A hybrid logical clock: the wall time, or just past the latest id if that is ahead."""
    after = int(latest[:_STAMP_DIGITS], 16) + 1 if latest else 0
    return stamp(max(round(now * 1e6), after)) + os.urandom(5).hex()


def to_line(operation: Operation) -> str:
    """The line for a new operation. Everything bound for the branch passes here."""
    id, at, kind, target, actor, data = operation
    line = to_json({"id": id, "at": at, "kind": kind, "target": target, "actor": actor, "data": data})
    line.encode()  # bad Unicode must fail here, before any operation of a batch is stored
    if len(line) > MAX_CHARACTERS:
        raise Refusal("too_large", f"One change may hold {MAX_CHARACTERS:,} characters. Send less.")
    refuse_credentials(line.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t"))
    return line


def from_json(text: str) -> Any:
    """Parse text that we stored ourselves. It has no padding, so this skips the checks for it."""
    return _scan(text)[0]


def from_row(row: dict[str, Any]) -> Operation:
    # Not Operation(...), which would add a tenth to the first command in a large clone.
    return tuple.__new__(Operation, _parts(row))


def from_line(line: str) -> Operation:
    return from_row(from_json(line))
