"""Comments and handoffs, which accumulate on a cell."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from hive.cells.changes import record, with_warnings
from hive.cells.inputs import MAX_TEXT, clean_list
from hive.cells.lookup import resolve_id
from hive.cells.replay import COMMENT, HANDOFF
from hive.errors import Refusal, require_text
from hive.journal.operation import Operation
from hive.session import Session
from hive.times import iso, micros
from hive.tool import Result, tool

HANDOFF_PARTS = ("decided", "rejected", "risks", "remaining")
MAX_NOTE = 2_000


@tool("hive comment", "all", acts=True, several=True)
def hive_comment(session: Session, id: str, text: str) -> Result:
    """Comment on a cell.

    Args:
        id: The cell.
        text: The comment.

    Example:
        swarm hive comment hv-4k2 "It fails only with an expired token"
    """
    require_text("text", text, MAX_TEXT)
    return _add(session, id, COMMENT, {"text": text})


@tool("hive handoff", "all", acts=True)
def hive_handoff(
    session: Session,
    id: str,
    decided: list[str] | None = None,
    rejected: list[str] | None = None,
    risks: list[str] | None = None,
    remaining: list[str] | None = None,
) -> Result:
    """Leave notes for whoever picks a cell up next.

    Args:
        id: The cell.
        decided: A choice that was made, and why.
        rejected: A way that was tried or weighed, and why it was dropped.
        risks: Something that could go wrong.
        remaining: Something still to do.

    Example:
        swarm hive handoff hv-4k2 --decided "Tokens live in the keychain" --remaining "Refresh on 401"
    """
    given = zip(HANDOFF_PARTS, (decided, rejected, risks, remaining), strict=True)
    parts = {
        name: clean_list(name, [notes] if isinstance(notes, str) else notes, MAX_NOTE)
        for name, notes in given
    }
    if not any(parts.values()):
        raise Refusal("invalid", f"The handoff is empty. Give at least one of: {', '.join(HANDOFF_PARTS)}.")
    require_text("The handoff", "".join(note for notes in parts.values() for note in notes), MAX_TEXT)
    return _add(session, id, HANDOFF, {name: notes for name, notes in parts.items() if notes})


def _add(session: Session, id: str, kind: str, data: dict[str, Any]) -> Result:
    with session.store.transaction():
        cell = record(session, kind, resolve_id(session.store, id), data)
        return with_warnings(session, {"id": cell["id"], "added": kind.removeprefix("cell.")})


def note_of(operation: Operation, *, exact: bool = False) -> dict[str, Any]:
    """A comment or handoff as it is shown and exported."""
    data = operation.data
    note: dict[str, Any] = {"author": operation.actor, "created_at": iso(micros(operation.at), exact=exact)}
    if operation.kind == COMMENT:
        return note | {"text": str(data.get("text", ""))}
    return note | {
        name: list(map(str, data[name])) if type(data.get(name)) is list else [] for name in HANDOFF_PARTS
    }


def first_version(note: Operation) -> str:
    """A comment that was edited where it came from is imported again, and names the one that it replaces."""
    return str(note.data.get("replaces") or note.id)


def latest_versions(operations: Iterable[Operation]) -> list[Operation]:
    """Oldest first, without the comments that a later version replaces."""
    return list({first_version(each): each for each in sorted(operations, key=attrgetter("id"))}.values())
