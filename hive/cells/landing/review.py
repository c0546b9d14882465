"""Cells whose work is done, and whose code has not landed yet."""

import re
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from hive.cells import index
from hive.cells.cell import CLOSED, IN_REVIEW, State
from hive.cells.changes import edit, record
from hive.cells.lookup import find, select
from hive.cells.ownership import owner_of
from hive.cells.replay import COMMENT
from hive.session import Session
from hive.store import Store

is_hash = re.compile("[0-9a-f]{40}|[0-9a-f]{64}").fullmatch
_HASHES = ("base", "head", "commit", "patch", "landed")


class CodeInReview(NamedTuple):
    """Where a cell's code is. It is shared, so that any clone can tell when the code has landed."""

    run: str = ""
    branch: str = ""
    onto: str = ""  # the branch that it is meant for
    base: str = ""
    head: str = ""  # of the whole run
    commit: str = ""  # the cell's own; a parent has none, nor has a cell that needed no change
    patch: str = ""  # git's patch id of base..head, which a squashed commit has too
    files: tuple[str, ...] = ()  # some that base..head changes
    summary: str = ""
    pull_request: str = ""
    landed: str = ""  # a commit that holds it, once it has landed

    @classmethod
    def of(cls, cell: Mapping[str, Any]) -> "CodeInReview":
        """Another clone may have written anything, and these values become git's arguments."""
        given = cell.get("review") or {}
        texts = {name: given[name] for name in cls._fields if type(given.get(name)) is str}
        kept: dict[str, Any] = {
            name: text for name, text in texts.items() if name not in _HASHES or is_hash(text)
        }
        files = given.get("files")
        kept["files"] = tuple(map(str, files)) if type(files) is list else ()
        return cls(**kept)

    def stored(self) -> dict[str, Any]:
        fields = self._asdict() | {"files": list(self.files)}
        return {name: value for name, value in fields.items() if value}


def cells_in_review(store: Store) -> list[State]:
    """Those that no run of this clone is at work on."""
    return select(store, f"WHERE stage = {IN_REVIEW} AND id NOT IN (SELECT cell FROM custody) ORDER BY born")


def put_in_review(session: Session, id: str, review: CodeInReview) -> None:
    with session.store.transaction():
        cell = find(session.store, id, deleted=True)
        edit(session, cell, {"status": "in_review", "assignee": None, "review": review.stored()})


def close_landed(session: Session, landed: Mapping[str, str], branch: str) -> None:
    """Close these cells, each given with the commit that holds it, and the parents that waited for them."""
    store = session.store
    with store.transaction():
        for id, commit in landed.items():
            _close_if_finished(session, id, commit, branch, landed)
        for id, commit in landed.items():
            if (cell := _in_review(store, id)) is None:
                continue
            if select(store, f"WHERE parent_id = ? AND stage > {IN_REVIEW} AND stage < {CLOSED} LIMIT 1", id):
                reopen(session, id, f"Its code landed on {branch}, but it has children that are still to do.")
            else:
                put_in_review(session, id, CodeInReview.of(cell)._replace(landed=commit))


def _close_if_finished(session: Session, id: str, commit: str, branch: str, landed: Container[str]) -> None:
    store = session.store
    cell = _in_review(store, id)
    if cell is None or select(store, f"WHERE parent_id = ? AND stage < {CLOSED} LIMIT 1", id):
        return
    review = CodeInReview.of(cell)
    by = f", by {review.pull_request}" if review.pull_request else ""
    reason = f"Landed on {branch} as {commit[:10]}{by}. {review.summary}".strip()
    kept = review._replace(onto=branch, landed=commit, summary="").stored()
    edit(session, cell, {"status": "closed", "close_reason": reason, "review": kept})
    if (parent := _in_review(store, cell.get("parent_id"))) and not owner_of(store, parent["id"]):
        above = CodeInReview.of(parent)
        if parent["id"] in landed or above.landed or not above.commit:
            _close_if_finished(session, parent["id"], commit, branch, landed)


def reopen(session: Session, id: str | None, reason: str) -> None:
    """Reopen a cell whose work was given up, with the ancestors that counted on it."""
    with session.store.transaction():
        while cell := _in_review(session.store, id):
            edit(session, cell, {"status": "open"})
            record(session, COMMENT, cell["id"], {"text": f"Reopened. {reason}", "given_up": True})
            id = cell.get("parent_id")


def _in_review(store: Store, id: str | None) -> State | None:
    cell = index.load(store.tables(), id) if id else None
    return cell if cell and cell["status"] == "in_review" and not cell.get("deleted") else None
