"""Reading `issues.jsonl` into the hive."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hive.cells import index
from hive.cells.cycles import all_cycles
from hive.cells.replay import IMPORT
from hive.database import large_cache
from hive.errors import Refusal
from hive.journal import log
from hive.journal.operation import MOST_CHARACTERS, Operation, to_line
from hive.progress import progress_bar
from hive.session import Session
from hive.store import Store
from hive.times import iso, micros
from hive.tool import Result, tool

if TYPE_CHECKING:
    from hive.exchange.rows import Row

MOST_BYTES = 2_000_000_000
MOST_LINE = 20 * MOST_CHARACTERS
MOST_NAMED = 5
_ONE_A_LINE = "it is not a JSON object. Write one cell a line (`jq -c '.[]'` splits a list)."
_AHEAD_SECONDS = 2 * 86_400  # more than any wrong time zone


@tool("hive import", "people")
def hive_import(session: Session, file: Path, skip_bad_lines: bool = False) -> Result:
    """Import an issues.jsonl from swarm-tools, beads or `swarm hive export`.

    Ids and unknown fields are kept. Importing again takes only what has changed in the file, and never
    overwrites a newer edit. If a line is bad, it is named and nothing is imported.

    Args:
        file: The file.
        skip_bad_lines: Import the good lines, and list the bad ones.

    Example:
        swarm hive import .beads/issues.jsonl
    """
    store = session.store
    db = store.tables()
    counts = Counter(dict.fromkeys(("created", "updated", "unchanged", "deleted", "not_cells"), 0))
    faults: list[str] = []
    with large_cache(db), store.transaction(), progress_bar() as report:
        before = log.latest_seq(db)
        for number, line, share in _lines(Path(file)):
            try:
                counts[_import_line(store, line)] += 1
            except Refusal as refusal:
                faults.append(f"Line {number}: {refusal}")
                if not skip_bad_lines and len(faults) > MOST_NAMED:
                    break
            if number % 200 == 0:
                report("Importing", share, 100)
        if faults and not skip_bad_lines:
            step = "Nothing was imported. Mend the file, or pass --skip-bad-lines."
            raise Refusal("invalid", f"{file} has bad lines. {' '.join(faults[:MOST_NAMED])} {step}")
        index.catch_up(db, before, store.now(), report)
    found = {"cycles": all_cycles(db), "bad_lines": len(faults), "warnings": faults[:100]}
    return dict(counts) | {name: value for name, value in found.items() if value}


def _lines(path: Path) -> Iterator[tuple[int, bytes, int]]:
    """Each line that is not blank, with its number and the percentage of the file read so far."""
    if not path.exists():
        raise Refusal(
            "not_found", f"There is no file {path}. Look for .beads/issues.jsonl or .hive/issues.jsonl."
        )
    size, done = path.stat().st_size, 0
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MOST_LINE), b""), 1):
            done += len(line)
            if len(line) == MOST_LINE or max(size, done) > MOST_BYTES:
                limits = f"{MOST_BYTES:,} bytes, and {MOST_LINE:,} a line"
                raise Refusal("too_large", f"{path} is too large. The limit is {limits}. Check the file.")
            if line.removeprefix(b"\xef\xbb\xbf").strip():
                yield number, line, 100 * done // max(size, done)


def _import_line(store: Store, line: bytes) -> str:
    """Append the line's operations, and return what they do."""
    from hive.exchange.versions import operations_for
    from hive.journal.intake import from_foreign_line

    row = _parse(line)
    if row is None:
        return "not_cells"
    now = micros(store.now())
    known = index.operations_of(store.db, row.id)
    try:
        operations = operations_for(row, known, now)
        written = [(operation, to_line(operation)) for operation in operations]
        if not all(from_foreign_line(text) for _, text in written):  # other clones would skip it
            raise ValueError("it is nested too deeply, or is not valid Unicode")
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid", f"it holds a value that cannot be stored ({error}).") from None
    for operation in operations:
        if operation.at > store.now() + _AHEAD_SECONDS:
            raise Refusal(
                "invalid", f"{iso(micros(operation.at))} is in the future. Check it and this clock."
            )
    for operation, text in written:
        log.append(store.db, operation, text)
    return _effect(operations, known)


def _effect(operations: list[Operation], known: list[Operation]) -> str:
    if not operations:
        return "unchanged"
    if operations[0].kind == IMPORT and operations[0].data.get("deleted"):
        return "deleted"
    return "updated" if known else "created"


def _parse(line: bytes) -> "Row | None":
    """None for a line of another kind, such as a beads memory."""
    from pydantic import ValidationError

    from hive.exchange.rows import Row
    from hive.validation import faults

    try:
        given: Any = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal("invalid", "it is not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid", _why_not_json(line, error)) from None
    if not isinstance(given, dict):
        raise Refusal("invalid", _ONE_A_LINE)
    if given.get("_type", "issue") != "issue":
        return None
    try:
        return Row.model_validate(given)
    except ValidationError as error:
        raise Refusal("invalid", " ".join(faults(error)[:3])) from None


def _why_not_json(line: bytes, error: Exception) -> str:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
        return "it is a git conflict marker."
    if line.strip() in (b"[", b"{"):
        return _ONE_A_LINE
    if b"}\r{" in line:
        return "its lines end in a bare carriage return. Save the file with LF or CRLF."
    if isinstance(error, json.JSONDecodeError):
        return f"it is not one JSON object ({error.msg}, column {error.pos + 1})."
    return "it is nested too deeply, or holds too long a number."
