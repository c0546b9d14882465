"""Other trackers' words, and the nearest of ours."""

from hive.cells.cell import STATUSES, TYPES

PARENT = "parent-child"
REVIEW = "hive_review"  # the field of an exported row that says where its code is
# Statuses and types that we lack, and the nearest that we have. The file's own word is kept for export.
_STATUSES = {
    "hooked": "in_progress",
    "done": "closed",
    "tombstone": "closed",
}
_TYPES = {"story": "feature", "milestone": "epic", "molecule": "epic"}


def plain(status: str) -> str:
    return status.replace(" ", "_").replace("-", "_")


def status_for(word: str, has_date: bool) -> str:
    if word == "deferred" and has_date:
        return "open"
    # A status that we do not know, such as "review", must not offer the cell to an agent as ready.
    return plain(word) if plain(word) in STATUSES else _STATUSES.get(word, "blocked")


def type_for(word: str) -> str:
    return word if word in TYPES else _TYPES.get(word, "task")
