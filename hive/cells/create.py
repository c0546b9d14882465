"""Making cells and epics."""

import os
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from hive.cells.cell import TYPES, CellType, whole
from hive.cells.changes import record, with_warnings
from hive.cells.cycles import describe_cycle, refuse_cycle
from hive.cells.inputs import MAX_TEXT, clean_files, clean_list, clean_title, require_choice, require_count
from hive.cells.lookup import PREFIX, children_of, find, resolve_id
from hive.cells.replay import CREATE
from hive.cells.similar import similar_to
from hive.errors import Refusal, require_range, require_text
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"  # without the letters that look like digits
_ID_LENGTH = 8


@dataclass
class NewSubtask:
    title: str
    description: str = ""
    priority: int = 2
    files: list[str] = field(default_factory=list)
    dependencies: list[int] = field(default_factory=list)
    estimated_complexity: int | None = None  # plans carry it; a cell does not


@tool("hive create", "worker", acts=True)
def hive_create(
    session: Session,
    title: str,
    type: CellType = "task",
    priority: int = 2,
    description: str = "",
    parent_id: str | None = None,
    labels: list[str] | None = None,
    files: list[str] | None = None,
    depends_on: list[str] | None = None,
) -> Result:
    """File a cell. Priority 0 (urgent) to 4.

    If an unclosed cell has nearly the same title, the reply says so.

    Args:
        title: One line.
        type: The kind of work.
        priority: 0 (most urgent) to 4.
        description: What a newcomer needs in order to do it.
        parent_id: The epic or cell that it is part of.
        labels: A label.
        files: A path or glob that the work will change.
        depends_on: A cell that must close first.

    Example:
        swarm hive create "Fix the login form" --type bug --priority 1
    """
    store = session.store
    require_choice("type", type, TYPES)
    data = _fields(store, "", title, description, priority, files) | {"issue_type": type}
    data["labels"] = clean_list("labels", labels)
    db = store.tables()
    similar = similar_to(db, data["title"])
    with store.transaction():
        data["parent_id"] = resolve_id(store, parent_id) if parent_id else None
        targets = dict.fromkeys(resolve_id(store, id) for id in clean_list("depends_on", depends_on))
        data["links"] = [f"blocks {id}" for id in targets]
        cell = record(session, CREATE, _new_id(store), _without_blanks(data))
        if parent_id and targets:
            refuse_cycle(db, cell["id"])
    return _noting(session, whole(cell), similar)


@tool("hive create-epic", "coordinator", acts=True)
def hive_create_epic(
    session: Session, epic_title: str, subtasks: list[NewSubtask], epic_description: str = ""
) -> Result:
    """File an epic and its subtasks, all or nothing. dependencies are 0-based indexes.

    Args:
        epic_title: One line.
        subtasks: A JSON list of {title, description?, priority?, files?, dependencies?}.
        epic_description: The goal that the subtasks share.

    Example:
        swarm hive create-epic "Add OAuth" '[{"title": "Tokens"}, {"title": "Login", "dependencies": [0]}]'
    """
    store = session.store
    require_count("subtasks", len(subtasks))
    epic = _fields(store, "epic_", epic_title, epic_description, 2, None) | {"issue_type": "epic"}
    children = [
        _fields(store, f"subtasks[{place}].", one.title, one.description, one.priority, one.files)
        for place, one in enumerate(subtasks)
    ]
    _check_dependencies(subtasks)
    similar = similar_to(store.tables(), epic["title"])
    with store.transaction():
        id = _new_id(store)
        entries = [(CREATE, id, _without_blanks(epic), session.name)]
        for number, (subtask, child) in enumerate(zip(subtasks, children, strict=True), 1):
            links = [f"blocks {id}.{place + 1}" for place in dict.fromkeys(subtask.dependencies)]
            data = _without_blanks(child | {"parent_id": id, "links": links})
            entries.append((CREATE, f"{id}.{number}", data, session.name))
        store.record_many(entries)
        made = {"epic": whole(find(store, id)), "subtasks": children_of(store, id)}
    return _noting(session, made, similar)


def _noting(session: Session, result: Result, similar: list[str]) -> Result:
    warnings = [f"This looks like {id}: {find(session.store, id, deleted=True)['title']}" for id in similar]
    return with_warnings(session, result | ({"similar": similar} if similar else {}), *warnings)


def _fields(
    store: Store, where: str, title: str, description: str, priority: int, files: list[str] | None
) -> dict[str, Any]:
    require_text(f"{where}description", description, MAX_TEXT, blank=True)
    require_range(f"{where}priority", priority, 0, 4)
    return {
        "title": clean_title(title, f"{where}title"),
        "description": description,
        "priority": priority,
        "files": clean_files(store, f"{where}files", files),
    }


def _without_blanks(data: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in data.items() if value or value == 0}


def _check_dependencies(subtasks: list[NewSubtask]) -> None:
    for place, subtask in enumerate(subtasks):
        for other in subtask.dependencies:
            require_range(f"An index in subtasks[{place}].dependencies", other, 0, len(subtasks) - 1)
    try:
        TopologicalSorter({place: subtask.dependencies for place, subtask in enumerate(subtasks)}).prepare()
    except CycleError as error:
        cycle = describe_cycle([str(place) for place in reversed(error.args[1])])
        raise Refusal("invalid", f"The subtasks' dependencies form a cycle: {cycle}. Remove one.") from None


def _new_id(store: Store) -> str:
    """Forty random bits, so that clones need not agree on a counter."""
    while True:
        id = PREFIX + "".join(_ALPHABET[byte % 32] for byte in os.urandom(_ID_LENGTH))
        if not store.db.execute("SELECT 1 FROM operations WHERE target = ?", (id,)).fetchone():
            return id
