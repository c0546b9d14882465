"""Operations in words, for the state branch's commits and the list of what is unshared."""

import sqlite3
from collections import defaultdict

from hive.cells import index
from hive.cells.replay import EDIT, LAPSE, valid_fields
from hive.journal.log import AMONG
from hive.journal.operation import Operation, from_line, to_json

MAX_DESCRIBED = 50
MAX_LINE = 200
_MOVES = {
    "open": "reopen",
    "in_progress": "start",
    "in_review": "submit",
    "blocked": "block",
    "closed": "close",
}
_VERBS = {LAPSE: "release", "cell.comment": "comment on", "cell.handoff": "hand off"}
_NAMES = {"issue_type": "type", "parent_id": "parent", "defer_until": "deferral"}


def describe(db: sqlite3.Connection, ids: list[str]) -> list[str]:
    """A line for each thing that these operations changed, such as "Close hv-4k2m9xq7: Fix the form"."""
    query = f"SELECT line FROM operations WHERE id {AMONG} ORDER BY id"
    verbs: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for (line,) in db.execute(query, (to_json(ids[:MAX_DESCRIBED]),)):
        operation = from_line(line)
        verbs[operation.target][_verb(operation)] = None
    lines = []
    for target, done in verbs.items():
        cell = index.load(db, target)
        line = f"{', '.join(done).capitalize()} {target}" + (f": {cell['title']}" if cell else "")
        lines.append("".join(sign if sign.isprintable() else " " for sign in line[:MAX_LINE]).strip())
    if len(ids) > MAX_DESCRIBED:
        lines.append(f"Further changes: {len(ids) - MAX_DESCRIBED:,}")
    return lines


def _verb(operation: Operation) -> str:
    if not operation.kind.startswith("cell."):
        return f"record {operation.kind}"
    if operation.kind != EDIT:
        return _VERBS.get(operation.kind, operation.kind.removeprefix("cell."))
    fields = valid_fields(operation.data.get("set"))
    if "deleted" in fields:
        return "delete" if fields["deleted"] else "restore"
    if "status" in fields:
        seen = operation.data.get("seen")
        was_claimed = isinstance(seen, dict) and seen.get("status") == "in_progress"
        return "release" if was_claimed and fields["status"] == "open" else _MOVES[fields["status"]]
    fields |= valid_fields(operation.data.get("add")) | valid_fields(operation.data.get("remove"))
    return f"change the {' and '.join(_NAMES.get(name, name) for name in fields) or 'fields'} of"
