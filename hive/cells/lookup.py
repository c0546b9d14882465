"""Finding cells by id."""

from typing import Any

from hive.cells import index
from hive.cells.cell import DELETED, IN_PROGRESS, State, whole
from hive.errors import Refusal, did_you_mean
from hive.journal.operation import from_json
from hive.store import Store

PREFIX = "hv-"
MAX_CANDIDATES = 8
_LAST = "\U0010ffff"


def resolve_id(store: Store, text: str) -> str:
    """The id of the one live cell that `text` names, in full or by a prefix."""
    return str(find(store, text)["id"])


def find(store: Store, text: str, *, deleted: bool = False) -> State:
    """`deleted` lets a deleted cell be found, by its full id."""
    text = text.strip()[:300]
    cell = index.load(store.tables(), text) or index.load(store.db, _complete(store, text))
    assert cell
    if cell.get("deleted") and not deleted:
        raise Refusal("not_found", f"{cell['id']} was deleted. `swarm hive reopen {cell['id']}` restores it.")
    return cell


def _complete(store: Store, text: str) -> str:
    if not text:
        raise Refusal("invalid", "The id is empty. `swarm hive query` lists the cells.")
    for prefix in dict.fromkeys((text, text.lower(), PREFIX + text.lower())):
        found = _between(store, prefix, prefix + _LAST)
        # An epic's id starts its subtasks' ids, and the start of that id means the epic.
        if found and (found[0] == prefix or not _has_rival(store, prefix, found[0])):
            return found[0]
        if found:
            raise _ambiguous(text, found)
    # Imported ids share a long start, so people quote their ends.
    query = f"SELECT id FROM cells WHERE substr(id, -?) = ? COLLATE NOCASE AND +stage < {DELETED} LIMIT ?"
    found = [id for (id,) in store.db.execute(query, (len(text) + 1, f"-{text}", MAX_CANDIDATES))]
    if len(found) == 1:
        return found[0]
    if found:
        raise _ambiguous(text, found)
    hint = did_you_mean(text, (id for (id,) in store.db.execute("SELECT id FROM cells")))
    step = "`swarm hive query` lists the cells, and `swarm hive sync` fetches other clones'."
    raise Refusal("not_found", f"There is no cell {text[:80]!r}.{hint} {step}")


def _between(store: Store, low: str, high: str) -> list[str]:
    query = f"SELECT id FROM cells WHERE id >= ? AND id < ? AND +stage < {DELETED} ORDER BY id LIMIT ?"
    return [id for (id,) in store.db.execute(query, (low, high, MAX_CANDIDATES))]


def _has_rival(store: Store, prefix: str, first: str) -> bool:
    """Whether a later id with this prefix is no subtask of `first`. Those sort from `first.` to `first/`."""
    return bool(_between(store, first + " ", first + ".") or _between(store, first + "/", prefix + _LAST))


def _ambiguous(text: str, found: list[str]) -> Refusal:
    more = " and perhaps others" if len(found) == MAX_CANDIDATES else ""
    message = f"{text!r} could be {', '.join(found)}{more}. Give more of the id."
    return Refusal("ambiguous", message, candidates=found)


def select(store: Store, clauses: str, *values: object) -> list[State]:
    return [
        from_json(state) for (state,) in store.tables().execute(f"SELECT state FROM cells {clauses}", values)
    ]


def get_cell(store: Store, id: str) -> dict[str, Any]:
    return whole(find(store, id))


def children_of(store: Store, id: str) -> list[dict[str, Any]]:
    """Whole cells, oldest first."""
    clauses = f"WHERE parent_id = ? AND stage < {DELETED} ORDER BY born"
    return [whole(cell) for cell in select(store, clauses, resolve_id(store, id))]


def workers_of(store: Store, epic_id: str) -> list[str]:
    """The assignees of the in-progress cells anywhere under an epic."""
    query = f"""
    WITH RECURSIVE family (id) AS (
        VALUES (?) UNION SELECT cells.id FROM cells JOIN family ON parent_id = family.id
    )
    SELECT DISTINCT assignee FROM family CROSS JOIN cells USING (id)
    WHERE stage = {IN_PROGRESS} AND assignee IS NOT NULL ORDER BY assignee
    """
    return [name for (name,) in store.tables().execute(query, (resolve_id(store, epic_id),))]
