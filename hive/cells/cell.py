"""What a cell is, and how tools present it."""

from typing import Any, Literal, get_args

from hive.times import iso

Status = Literal["open", "in_progress", "in_review", "blocked", "closed"]
SettableStatus = Literal["open", "in_progress", "blocked", "closed"]  # only a run puts a cell in review
CellType = Literal["task", "bug", "feature", "epic", "chore"]
STATUSES: tuple[str, ...] = get_args(Status)
SETTABLE_STATUSES: tuple[str, ...] = get_args(SettableStatus)
TYPES: tuple[str, ...] = get_args(CellType)

# The index keeps a status as its place in a listing.
STAGES = {"in_review": -1, "in_progress": 0, "open": 1, "blocked": 2, "closed": 3, "deleted": 4}
IN_REVIEW, IN_PROGRESS, OPEN, BLOCKED, CLOSED, DELETED = STAGES.values()

# The link types that make a cell wait. The last two arrive only by import.
BLOCKING = ("blocks", "conditional-blocks", "waits-for")

_FOR_MATCHING = ("patch", "files")  # the parts of a review that say nothing to a reader

# A cell as replayed. Times are microseconds, `links` are "TYPE TARGET", and an empty field may be left out.
State = dict[str, Any]


def status_of(cell: State) -> str:
    return "deleted" if cell.get("deleted") else str(cell["status"])


def links_of(cell: State) -> list[tuple[str, str]]:
    """(type, target) pairs."""
    return [link.partition(" ")[::2] for link in cell.get("links", ())]


def depends_on(cell: State) -> list[str]:
    return list(dict.fromkeys(target for kind, target in links_of(cell) if kind in BLOCKING))


def brief(cell: State) -> dict[str, Any]:
    """A cell in a list: no long text."""
    shown = {
        "id": cell["id"],
        "title": cell["title"],
        "status": status_of(cell),
        "priority": cell["priority"],
        "issue_type": cell["issue_type"],
        "parent_id": cell.get("parent_id"),
        "assignee": cell.get("assignee"),
        "labels": cell.get("labels", []),
        "depends_on": depends_on(cell) if "links" in cell else [],
        "files": cell.get("files", []),
        "created_at": iso(cell["created_at"]),
        "updated_at": iso(cell["updated_at"]),
    }
    if cell.get("defer_until"):
        shown["defer_until"] = iso(cell["defer_until"])
    return shown


def whole(cell: State) -> dict[str, Any]:
    shown = brief(cell)
    shown["description"] = cell.get("description", "")
    if links := [{"type": kind, "id": target} for kind, target in links_of(cell) if kind not in BLOCKING]:
        shown["links"] = links
    if cell.get("review"):
        shown["review"] = {name: value for name, value in cell["review"].items() if name not in _FOR_MATCHING}
    if cell["status"] == "closed":
        shown["closed_at"] = iso(cell.get("closed_at") or cell["updated_at"])
        shown["close_reason"] = cell.get("close_reason") or ""
    return shown
