"""From a cell's operations, in clock order, to its state.

This is a pure function of those operations, which is why clones converge. They may come from a newer or a
faulty writer, so a value of the wrong shape is passed over and nothing here raises.
"""

from collections.abc import Callable, Iterable
from typing import Any

from hive.cells.cell import SETTABLE_STATUSES, TYPES, State
from hive.journal.operation import LAST_SECOND, Operation, stamp

CREATE, IMPORT, EDIT = "cell.create", "cell.import", "cell.edit"
CLAIM, LAPSE, COMMENT, HANDOFF = "cell.claim", "cell.lapse", "cell.comment", "cell.handoff"
SETS = ("labels", "links")
CONFLICTS_KEPT = 10
_WITH_STATUS = ("status", "assignee", "close_reason", "review")
_YEAR = 365 * 86_400 * 1_000_000


def _is_text(value: Any) -> bool:
    return type(value) is str


def _is_text_or_none(value: Any) -> bool:
    return value is None or type(value) is str


def _is_time(value: Any) -> bool:
    return type(value) is int and 0 <= value < LAST_SECOND * 1_000_000


def _is_texts(value: Any) -> bool:
    return type(value) is list and all(map(_is_text, value))


def _is_table(value: Any) -> bool:
    return type(value) is dict


FIELDS: dict[str, Callable[[Any], bool]] = {
    "title": _is_text,
    "description": _is_text,
    "status": SETTABLE_STATUSES.__contains__,
    "priority": lambda value: type(value) is int and 0 <= value <= 4,
    "issue_type": TYPES.__contains__,
    "parent_id": _is_text_or_none,
    "assignee": _is_text_or_none,
    "close_reason": _is_text_or_none,
    "files": _is_texts,
    "labels": _is_texts,
    "links": _is_texts,
    "created_at": _is_time,
    "closed_at": _is_time,
    "defer_until": _is_time,
    "deleted": lambda value: type(value) is bool,
    "review": _is_table,
    "extra": _is_table,  # imported fields that mean nothing to us
}
_DEFAULTS = {"title": "", "status": "open", "priority": 2, "issue_type": "task"}


def valid_fields(given: Any) -> dict[str, Any]:
    if type(given) is not dict:
        return {}
    fields = {name: value for name, value in given.items() if name in FIELDS and FIELDS[name](value)}
    if "review" in fields and fields.get("status") == "blocked":
        fields["status"] = "in_review"
    return fields


def as_written(fields: dict[str, Any]) -> dict[str, Any]:
    """The journal spells `in_review` as `blocked` with a review, which every release holds back."""
    if fields.get("status") != "in_review":
        return fields
    return fields | {"status": "blocked", "review": fields.get("review", {})}


def replay(operations: Iterable[Operation]) -> State | None:
    """None until an operation has created the cell."""
    cell: State | None = None
    imported: dict[str, Any] | None = None
    for operation in operations:
        if operation.kind not in (CREATE, IMPORT):
            if cell:
                advance(cell, operation)
            continue
        fields = valid_fields(operation.data)
        if cell is None:
            cell = _create(operation, fields)
        else:
            _reimport(cell, operation, fields, imported or valid_fields(as_written(cell)))
        imported = fields if operation.kind == IMPORT else None
    return cell


def advance(cell: State, operation: Operation) -> None:
    """Apply an operation that is later than all the cell has seen, and neither creates nor imports it."""
    cell["clock"] = operation.id
    if operation.kind == EDIT:
        _edit(cell, operation)
    elif operation.kind == CLAIM:
        _claim(cell, operation)
    elif operation.kind == LAPSE:
        if cell.get("claim", "") == operation.data.get("claim"):
            _set_status(cell, operation, {"status": "open", "assignee": None})
    elif "extra" in operation.data:
        return  # The note was imported, and its row already gave the cell's `updated_at`.
    at, before = round(operation.at * 1e6), cell["updated_at"]
    # An import compares `updated_at` with a row's time, so it must advance even if the clock is behind.
    was_misdated = cell["created_at"] <= at < before - _YEAR
    cell["updated_at"] = at if was_misdated else max(at, before + 1)


def _create(operation: Operation, fields: dict[str, Any]) -> State:
    at = round(operation.at * 1e6)
    cell = {"id": operation.target, "created_at": at, "updated_at": at, **_DEFAULTS, **fields}
    cell["clock"] = operation.id
    cell["born"] = operation.id if operation.kind == CREATE else stamp(cell["created_at"]) + cell["id"]
    return cell


def _reimport(cell: State, operation: Operation, row: dict[str, Any], before: dict[str, Any]) -> None:
    """Take what changed since the row's last version, and so keep edits made here to the other fields."""
    for name in FIELDS:
        old, new = before.get(name), row.get(name)
        if old == new or name == "created_at" or (name == "deleted" and not new):
            continue
        if name in SETS:
            old, new = old or [], new or []
            _change_set(cell, name, [one for one in new if one not in old], set(old) - set(new))
        elif new is not None:
            cell[name] = new
        elif name not in _DEFAULTS:
            cell.pop(name, None)
        if name in ("status", "assignee"):
            _drop_claim(cell)
    # An issue that its pull request closed keeps the record of where its code is.
    if cell["status"] not in ("in_review", "closed") or cell.get("close_reason") == "not planned":
        cell.pop("review", None)
    cell["clock"] = operation.id
    cell["updated_at"] = max(cell["updated_at"], round(operation.at * 1e6))


def _edit(cell: State, operation: Operation) -> None:
    data = operation.data
    fields = valid_fields(data.get("set"))
    if "status" in fields:
        together: dict[str, Any] = {name: fields.pop(name) for name in _WITH_STATUS if name in fields}
        _move(cell, operation, together)
    review = fields.pop("review", None)
    if review and cell["status"] == "in_review" and review.get("run") == cell.get("review", {}).get("run"):
        cell["review"] = review
    for name, value in fields.items():
        _overwrite(cell, operation, name, value)
    if "assignee" in fields:
        _drop_claim(cell)
    if "add" in data or "remove" in data:
        added, removed = valid_fields(data.get("add")), valid_fields(data.get("remove"))
        for name in SETS:
            if name in added or name in removed:
                _change_set(cell, name, added.get(name, ()), set(removed.get(name, ())))


def _overwrite(cell: State, operation: Operation, name: str, value: Any) -> None:
    """The last writer wins. `over` names the write that it saw, so any other one was concurrent."""
    writers = cell.setdefault("writers", {})
    over = operation.data.get("over")
    if name in writers and cell.get(name) != value:
        last, actor = writers[name]
        if type(over) is not dict or over.get(name) != last:
            said = f"{operation.actor} overwrote the {name} that {actor} set in another clone"
            _conflict(cell, operation, name, actor, said)
    writers[name] = [operation.id, operation.actor]
    cell[name] = value


def _move(cell: State, operation: Operation, fields: dict[str, Any]) -> None:
    """Closing always stands. Any other change of status loses to a close or claim that its author missed."""
    status, holder = cell["status"], cell.get("assignee")
    seen = operation.data.get("seen")
    if fields["status"] != "closed" and type(seen) is dict:
        missed_close = status == "closed" and seen.get("status") != "closed"
        missed_claim = status == "in_progress" and seen != {"status": status, "assignee": holder}
        if missed_close or missed_claim:
            said = f"{operation.actor}'s change to {fields['status']} did not stand: {_standing(cell)}"
            _conflict(cell, operation, "status", operation.actor, said)
            return
    _set_status(cell, operation, fields)


def _claim(cell: State, operation: Operation) -> None:
    """The first claim stands."""
    taken = cell["status"] == "in_progress" and cell.get("assignee") not in (None, operation.actor)
    if taken or cell["status"] in ("closed", "blocked", "in_review") or cell.get("deleted"):
        said = f"{operation.actor}'s claim did not stand: {_standing(cell)}"
        _conflict(cell, operation, "claim", operation.actor, said)
        return
    if cell["status"] == "in_progress" and cell.get("assignee"):  # one clone never records a repeated claim
        _conflict(cell, operation, "claim", operation.actor, f"{operation.actor} claimed it in two clones")
    _set_status(cell, operation, {"status": "in_progress", "assignee": operation.actor})
    if operation.data.get("leased"):
        cell["claim"] = operation.id


def _standing(cell: State) -> str:
    if cell["status"] == "in_progress" and not cell.get("deleted"):
        return f"{cell.get('assignee') or 'someone'} claimed it first in another clone"
    return f"it was {'deleted' if cell.get('deleted') else cell['status']} in another clone"


def _set_status(cell: State, operation: Operation, fields: dict[str, Any]) -> None:
    _drop_claim(cell)
    for name in ("close_reason", "closed_at", "review"):
        cell.pop(name, None)
    cell.update(fields)
    if fields["status"] == "closed":
        cell["closed_at"] = round(operation.at * 1e6)


def _drop_claim(cell: State) -> None:
    """`claim` holds the id of the operation whose lease may lapse."""
    cell.pop("claim", None)


def _change_set(cell: State, name: str, added: Iterable[str], removed: set[str]) -> None:
    cell[name] = list(dict.fromkeys([*(one for one in cell.get(name, ()) if one not in removed), *added]))


def _conflict(cell: State, operation: Operation, field: str, loser: str, text: str) -> None:
    cell["conflicts"] = [*cell.get("conflicts", ()), [operation.id, field, loser, text]][-CONFLICTS_KEPT:]
