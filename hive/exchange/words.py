"""Other trackers' words, and the nearest of ours."""

from hive.cells.cell import STATUSES, TYPES

PARENT = "parent-child"
# Statuses and types that we lack, and the nearest that we have. The file's own word is kept for export.
_STATUSES = {
    "deferred": "blocked",
    "hooked": "in_progress",
    "pinned": "blocked",
    "done": "closed",
    "tombstone": "closed",
}
_TYPES = {"story": "feature", "milestone": "epic", "molecule": "epic"}


def status_for(word: str, has_date: bool) -> str:
    if word == "deferred" and has_date:
        return "open"
    return word if word in STATUSES else _STATUSES.get(word, "open")


def type_for(word: str) -> str:
    return word if word in TYPES else _TYPES.get(word, "task")
