"""Whether a commit holds the work that a cell waits for, and which cells can start on work in review."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from hive.cells import index
from hive.cells.blockers import self_and_ancestors, why_not_ready
from hive.cells.cell import CLOSED, IN_REVIEW, OPEN, State, depends_on, whole
from hive.cells.landing.history import History
from hive.cells.landing.review import CodeInReview, is_hash
from hive.cells.lookup import find, select
from hive.git import is_ancestor, try_git
from hive.store import Store


def prerequisites_of(store: Store, id: str) -> list[str]:
    """What the cell and its ancestors depend on."""
    holders = self_and_ancestors(store, find(store, id))
    return list(dict.fromkeys(need for holder in holders for need in depends_on(holder)))


def why_missing(store: Store, id: str, commit: str, _visited: frozenset[str] = frozenset()) -> str:
    """Why work that depends on this cell cannot start from this commit, or "" if it can."""
    cell = index.load(store.tables(), id)
    if cell is None or cell.get("deleted") or id in _visited:  # two clones can make parents form a cycle
        return ""
    review = CodeInReview.of(cell)
    if cell["status"] != "closed" and not (cell["status"] == "in_review" and review.head):
        return f"{id} is {cell['status'].replace('_', ' ')}."
    if review.head and (review.commit or cell["status"] != "closed") and (lack := _lack(store, cell, commit)):
        return lack
    children = select(store, f"WHERE parent_id = ? AND stage IN ({IN_REVIEW}, {CLOSED})", id)
    reasons = (why_missing(store, child["id"], commit, _visited | {id}) for child in children)
    return next(filter(None, reasons), "")


def _lack(store: Store, cell: State, commit: str) -> str:
    root = store.repo.root
    if not is_hash(commit):
        commit = try_git(root, "rev-parse", "-q", "--verify", f"{commit}^{{commit}}").stdout.strip()
    if not commit:
        return f"This branch has no commit, so it lacks the code of {cell['id']}."
    return _lack_at(root, cell["id"], CodeInReview.of(cell), commit)


@lru_cache(maxsize=4096)  # a run asks again every second, and for each of its subtasks
def _lack_at(root: Path, id: str, review: CodeInReview, commit: str) -> str:
    history = History(root, commit, [review.base])
    unlink = "If the dependency no longer matters, `swarm hive unlink` removes it."
    if revert := history.revert_of(id, review):
        return f"{id} was reverted by {revert[:10]}. Reopen it to have it done again. {unlink}"
    holders = filter(None, (review.landed, review.commit, review.head))
    if any(is_ancestor(root, each, commit) for each in holders) or history.find({id: review}):
        return ""
    if review.landed:
        where = f"on {review.onto or 'another branch'} as {review.landed[:10]}"
        return f"{id} landed {where}, which {commit[:10]} lacks. Pull or merge that. {unlink}"
    step = "Merge its pull request, and pull" if review.pull_request else "Land it first"
    return f"{id} has not landed, and its code is only in {review.pull_request or review.branch}. {step}."


def stackable(store: Store) -> list[dict[str, Any]]:
    """The cells that would be ready if the open pull requests that they wait for were merged, best first."""
    waiting = f"""WITH RECURSIVE waiting (id) AS (
        SELECT cell FROM cells CROSS JOIN cell_links ON target = id WHERE stage = {IN_REVIEW} AND blocks
        UNION SELECT cells.id FROM cells JOIN waiting ON parent_id = waiting.id
    ) SELECT id FROM waiting"""
    free = f"stage = {OPEN} AND id NOT IN (SELECT cell FROM custody)"
    cells = select(store, f"WHERE id IN ({waiting}) AND {free} ORDER BY priority, born")
    return [whole(cell) for cell in cells if not why_not_ready(store, cell, stacking=True)]
