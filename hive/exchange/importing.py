"""Reading `issues.jsonl` into the hive."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from hive.cells import index
from hive.cells.cycles import cycles_since
from hive.cells.replay import IMPORT
from hive.database import large_cache
from hive.errors import Refusal
from hive.journal import log
from hive.journal.operation import STRUCTURAL, Operation, to_line
from hive.jsonl import parse_line, read_lines
from hive.progress import progress_bar
from hive.session import Session
from hive.store import Store
from hive.times import micros
from hive.tool import Result, tool

if TYPE_CHECKING:
    from hive.exchange.rows import Row
    from hive.secrets import Secrets

MOST_BYTES = 2_000_000_000
MOST_NAMED = 5
_UNMASKED = STRUCTURAL | {"id", "issue_id", "depends_on_id", "type"}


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
        secrets = store.secrets
        for number, line, share in read_lines(Path(file), MOST_BYTES):
            try:
                counts[_import_line(store, line, secrets)] += 1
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
    found = {"cycles": cycles_since(db, before), "bad_lines": len(faults), "warnings": faults[:100]}
    return dict(counts) | {name: value for name, value in found.items() if value}


def _import_line(store: Store, line: bytes, secrets: "Secrets") -> str:
    """Append the line's operations, and return what they do."""
    from hive.exchange.versions import operations_for

    row = _parse(line, secrets)
    if row is None:
        return "not_cells"
    now = micros(store.now())
    known = index.operations_of(store.db, row.id)
    try:
        operations = operations_for(row, known, now)
        written = [(operation, to_line(operation)) for operation in operations]
    except ValueError as error:
        raise Refusal("invalid", f"it holds a value that cannot be stored ({error}).") from None
    for operation, text in written:
        log.append(store.db, operation, text)
    return _effect(operations, known)


def _effect(operations: list[Operation], known: list[Operation]) -> str:
    if not operations:
        return "unchanged"
    if operations[0].kind == IMPORT and operations[0].data.get("deleted"):
        return "deleted"
    return "updated" if known else "created"


def _parse(line: bytes, secrets: "Secrets") -> "Row | None":
    """None for a line of another kind, such as a beads memory."""
    from pydantic import ValidationError

    from hive.exchange.rows import Row
    from hive.validation import faults

    given = secrets.mask_data(parse_line(line), _UNMASKED)
    if given.get("_type", "issue") != "issue":
        return None
    try:
        return Row.model_validate(given)
    except ValidationError as error:
        raise Refusal("invalid", " ".join(faults(error)[:3])) from None
