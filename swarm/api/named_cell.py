"""A task that is a cell's id means that cell."""

import re

from hive.cells.blockers import blockers_of
from hive.cells.cell import State
from hive.cells.index import load
from hive.cells.lookup import PREFIX, find
from hive.errors import Refusal
from hive.store import Store
from hive.tools import get_cell
from swarm.records.authors import Authors
from swarm.records.cells import why_not_ours
from swarm.records.outsiders import approval_step
from swarm.records.own_cell import is_made_by_a_run, unclosed_children


def named_cell(store: Store, task: str) -> State | None:
    """A word that starts like our ids must be one, so that a mistyped id is not paid for as a task."""
    word = task.strip()
    if not re.fullmatch(r"[^\s\ud800-\udfff]{1,300}", word):
        return None
    is_like_an_id = re.fullmatch(rf"{PREFIX}[a-z0-9.]+", word, re.IGNORECASE)
    is_known = load(store.tables(), word) or load(store.db, word.lower())
    return find(store, word) if is_like_an_id or is_known else None


def is_an_epic(store: Store, cell: State) -> bool:
    """Whether its children are the work."""
    children = unclosed_children(store, cell["id"])
    return cell["issue_type"] == "epic" or not all(is_made_by_a_run(store, each["id"]) for each in children)


def require_approved(store: Store, cell: State) -> None:
    """To name a cell is not to have read it, and a model may have named it."""
    if Authors(store).needs_approval(cell):
        raise Refusal("not_ready", f"{cell['id']} cannot start. {approval_step(cell)}")


def require_startable(store: Store, cell: State, claimant: str | None, *, stacking: bool) -> None:
    """A backlog has seen to what the cell waits for."""
    id, shown = cell["id"], get_cell(store, cell["id"])
    if claimant and (shown["status"], shown["assignee"]) == ("open", None):
        return
    if claimant:
        raise Refusal("conflict", f"Someone has just taken {id}.")
    if shown["status"] not in ("open", "in_progress"):
        step = f"To work on it all the same, first run `swarm hive reopen {id}`."
        raise Refusal("not_ready", f"{id} is {shown['status'].replace('_', ' ')}. {step}")
    if reason := why_not_ours(store, cell) or " ".join(blockers_of(store, cell, stacking=stacking)):
        raise Refusal("not_ready", f"{id} cannot start. {reason}")
