"""Text that anyone could have written on GitHub, and a person's approval of it.

An approval holds a digest of each text that the person could read, so it covers no edit or new comment.
It is an operation of its own and no label, since issue templates and agents can add labels.
"""

import hashlib
import json
from collections.abc import Iterator

from hive.cells.cell import State
from hive.cells.index import operations_of
from hive.cells.replay import COMMENT
from hive.journal.operation import Operation, from_line
from hive.session import Session
from hive.store import Store

APPROVAL = "approval.issue"
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


def github_facts(cell: State) -> dict[str, object] | None:
    """None for a cell that was not made from an issue."""
    facts = cell.get("extra", {}).get("github")
    return facts if isinstance(facts, dict) else None


def is_by_outsider(cell: State) -> bool:
    """An import that did not say how the author is related to the project counts as an outsider's."""
    facts = github_facts(cell)
    return facts is not None and str(facts.get("author_association")).upper() not in _INSIDERS


def is_approved(store: Store, cell: State) -> bool:
    return _digest(cell["title"], cell.get("description", "")) in _approved(store, cell["id"])


def approval_step(cell: State) -> str:
    author = (github_facts(cell) or {}).get("author") or "its author"
    return (
        f"It is a GitHub issue, and {author} is not known to have write access. "
        f"Read it with `swarm hive show {cell['id']}`, then run `swarm orchestrate approve {cell['id']}`."
    )


def approve_issue(session: Session, cell: State) -> None:
    comments = [_digest(each.data.get("text")) for each in _outside_comments(session.store, cell)]
    texts = [_digest(cell["title"], cell.get("description", "")), *comments]
    session.store.record(APPROVAL, cell["id"], {"texts": texts}, session.name)


def unapproved_comments(store: Store, cell: State) -> set[str]:
    """The ids of the operations."""
    approved = _approved(store, cell["id"])
    return {
        each.id for each in _outside_comments(store, cell) if _digest(each.data.get("text")) not in approved
    }


def _outside_comments(store: Store, cell: State) -> Iterator[Operation]:
    for operation in operations_of(store.db, cell["id"]) if github_facts(cell) is not None else ():
        extra = operation.data.get("extra")  # only an imported comment has it
        is_imported = operation.kind == COMMENT and isinstance(extra, dict)
        if is_imported and str(dict(extra or {}).get("author_association")).upper() not in _INSIDERS:
            yield operation


def _approved(store: Store, cell: str) -> set[str]:
    lines = store.db.execute("SELECT line FROM operations WHERE target = ? AND +kind = ?", (cell, APPROVAL))
    listed = (from_line(line).data.get("texts") for (line,) in lines)
    return {str(text) for texts in listed if isinstance(texts, list) for text in texts}


def _digest(*texts: object) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]
