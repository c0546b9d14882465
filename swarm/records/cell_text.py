"""All that a cell says besides its title and description, for an agent's prompt."""

import re

from hive.cells.cell import State
from hive.cells.index import load, operations_of
from hive.cells.notes import HANDOFF_PARTS, latest_versions, note_of
from hive.cells.replay import COMMENT, HANDOFF
from hive.store import Store
from swarm.records.outsiders import unapproved_comments

MAX_CRITERIA = 50
_IMPORTED = {
    "acceptance_criteria": "Acceptance criteria",
    "design": "Design",
    "test_strategy": "Test strategy",
    "notes": "Notes",
}
_LIST_ITEM = re.compile(r"^(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?(?:#\d+\s+)?", re.MULTILINE)


def notes_on(store: Store, id: str | None, run: str = "") -> str:
    """Imported fields, comments and handoffs, as they are now. The handoffs of `run` itself are left out."""
    if not id or (cell := load(store.tables(), id)) is None:
        return ""
    parts = {title: _imported(cell, name) for name, title in _IMPORTED.items()}
    hidden, comments, handoffs = unapproved_comments(store, cell), [], []
    for operation in latest_versions(operations_of(store.db, id)):
        if operation.kind == COMMENT and operation.id not in hidden:
            comments.append(_item(f"{operation.actor}: {note_of(operation)['text']}"))
        elif operation.kind == HANDOFF and operation.actor != run:
            note = note_of(operation)
            handoffs += [
                _item(f"{operation.actor}, {part}: {line}") for part in HANDOFF_PARTS for line in note[part]
            ]
    parts |= {"Comments, oldest first": "\n".join(comments), "Handoffs": "\n".join(handoffs)}
    return "\n\n".join(f"### {title}\n{text}" for title, text in parts.items() if text)


def whole_text(store: Store, cell: State) -> str:
    parts = [cell["title"], cell.get("description", ""), notes_on(store, cell["id"])]
    return "\n\n".join(filter(None, parts))


def criteria_of(cell: State) -> list[str]:
    """Each item of its imported criteria, or all of them as one if they are no list."""
    items = [" ".join(item.split()) for item in _LIST_ITEM.split(_imported(cell, "acceptance_criteria"))]
    listed = [item for item in items if item and not (item.endswith(":") and item is items[0])]
    if len(listed) > MAX_CRITERIA:
        listed[MAX_CRITERIA - 1 :] = ["; ".join(listed[MAX_CRITERIA - 1 :])]
    return [item[:2000] for item in listed]


def _imported(cell: State, name: str) -> str:
    value = cell.get("extra", {}).get(name) or ""
    return "\n".join(_item(str(each)) for each in value) if isinstance(value, list) else str(value).strip()


def _item(text: str) -> str:
    """Later lines are indented, so that one person's comment cannot pass for another's."""
    return "- " + "\n  ".join(text.strip().splitlines())
