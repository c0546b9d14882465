"""Giving tasks and issues their ids in the hive, the same ones at each import."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hive.cells import index
from hive.cells.cell import status_of
from hive.cells.replay import IMPORT, replay
from hive.errors import Refusal
from hive.exchange.dating import changed_at
from hive.exchange.exporting import digest, row_of
from hive.exchange.formats import github
from hive.exchange.matching import Imported, match
from hive.exchange.rows import Row
from hive.exchange.tasks import ImportEntry, ListedTask, TaskList, slug, validated
from hive.journal.operation import from_json
from hive.store import Store
from hive.times import iso, micros

ORIGIN = "imported_from"
MAX_NAMED = 10
# A foreign field under one of these names would be taken for ours.
_RESERVED = {*Row.model_fields, "_type", "deleted_at"} - {
    *("description", "priority", "issue_type", "assignee", "labels", "close_reason")
}


def _earlier(store: Store, field: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """For each cell whose last import had this field, its title then and the field's value."""
    query = """
    SELECT target, json_extract(line, '$.data.title'), json_extract(line, ?1) FROM operations
    WHERE kind = ?2 AND instr(line, ?3) AND json_type(line, ?1) = 'object' ORDER BY id
    """
    rows = store.db.execute(query, (f"$.data.extra.{field}", IMPORT, f'"{field}":'))
    return {id: (str(title), from_json(value)) for id, title, value in rows}


class Placer:
    """Turns task lists into rows. Use it in the transaction that imports them."""

    def __init__(self, store: Store, warnings: list[str]) -> None:
        self.store, self.warnings = store, warnings
        self.earlier = _earlier(store, ORIGIN)
        self.given: set[str] = set()  # the prefixes and ids that this import has used
        self.tried: Counter[str] = Counter()  # for each id that stands in for a taken one

    def entries(self, found: TaskList, prefix: str | None) -> Iterator[ImportEntry]:
        origin = {
            "format": found.format,
            "file": self._name_of(found.path),
            "name": f"{found.name} {found.part}".strip(),
        }
        prefix = slug(f"{prefix} {found.part}") if prefix else self._usual_prefix(origin)
        ids = self._ids(found, prefix, origin["file"])
        self.warnings += found.warnings
        yield from found.faults
        version = changed_at(found.path, micros(self.store.now()))
        for place, task in enumerate(found.tasks):
            row = {
                name: value
                for name, value in task.fields.items()
                if name not in _RESERVED and value not in (None, "")
            }
            waits = dict.fromkeys(ids[other] for other in task.after if not _are_kin(task, other))
            row |= {
                "id": ids[task],
                "title": " ".join(task.title.split()),
                "status": task.status,
                "parent_id": task.parent and ids[task.parent],
                "dependencies": [{"depends_on_id": id} for id in waits],
                # Cells of one priority are offered oldest first, so this keeps the list's order.
                "created_at": iso(max(version - len(found.tasks), 1) + place, exact=True),
                "updated_at": iso(version, exact=True),
                ORIGIN: origin | {"prefix": prefix, "key": task.key},
            }
            yield ImportEntry(f"{found.path}, {task.title[:60]!r}", row, 100 * place // len(found.tasks))

    def _name_of(self, path: Path) -> str:
        """From the repository's top. A path outside it is private, so only a hash of it is shared."""
        whole = Path(os.path.realpath(path))
        if whole.is_relative_to(self.store.repo.root):
            return whole.relative_to(self.store.repo.root).as_posix()
        return f"{whole.name} ({digest(str(whole))[:6]})"

    def _usual_prefix(self, origin: dict[str, str]) -> str:
        same = (known.get("prefix") for _, known in self.earlier.values() if origin.items() <= known.items())
        return str(next(same, None) or slug(origin["name"]) or "task")

    def _ids(self, found: TaskList, prefix: str, file: str) -> dict[ListedTask, str]:
        earlier = {id: known for id, known in self.earlier.items() if known[1].get("prefix") == prefix}
        cells = [
            Imported(id, str(origin.get("key", "")), title, status_of(cell))
            for id, (title, origin) in earlier.items()
            if (cell := index.load(self.store.db, id))
        ]
        files = {origin.get("file") for _, origin in earlier.values()}
        titles = {task.title for task in found.tasks}
        has_moved = 2 * sum(cell.title in titles for cell in cells) > len(cells)
        if prefix in self.given or (cells and file not in files and not has_moved):
            step = f"Import {found.path} by itself, with --prefix NAME."
            raise Refusal("conflict", f"The ids that start with {prefix} belong to another list. {step}")
        matched = match(found.tasks, cells)
        ids = {
            task: matched[task].id if task in matched else self._new_id(prefix, task) for task in found.tasks
        }
        self.given.add(prefix)
        kept = set(matched.values())
        gone = [cell.id for cell in cells if cell not in kept and cell.status not in ("closed", "deleted")]
        if gone and not found.faults:
            named = ", ".join(gone[:MAX_NAMED]) + (" and more" if len(gone) > MAX_NAMED else "")
            self.warnings.append(f"These cells are no longer in {found.path}, and stay unclosed: {named}.")
        return ids

    def _new_id(self, prefix: str, task: ListedTask) -> str:
        id = wanted = f"{prefix}-{slug(task.key)}" if task.key else prefix
        while id in self.given or index.load(self.store.db, id):
            other = f"{wanted}-{digest(wanted, task.title)[:4]}"
            self.tried[other] += 1
            id = other if self.tried[other] == 1 else f"{other}-{self.tried[other]}"
        self.given.add(id)
        return id


def _are_kin(task: ListedTask, other: ListedTask) -> bool:
    """A parent waits for its children anyway, so a dependency between the two would be a cycle."""
    return task is other or task.parent is other or other.parent is task


def issue_entries(store: Store, issues: list[Any], version: int, prefix: str | None) -> Iterator[ImportEntry]:
    """Rows for GitHub's issues. `version` dates those that have no date of their own."""
    parsed = []
    for place, given in enumerate(issues, 1):
        try:
            if isinstance(given, dict) and github.is_pull_request(given):
                yield ImportEntry(f"Item {place}", {"_type": "pull request"})
            else:
                parsed.append((validated(github.Issue, given), given))
        except Refusal as refusal:
            yield ImportEntry(f"Item {place}", refusal)
    repositories = {issue.repository for issue, _ in parsed} - {""}
    if len(repositories) > 1:
        said = f"The issues are from several repositories ({', '.join(sorted(repositories)[:MAX_NAMED])})."
        raise Refusal("invalid", f"{said} Import each one's by themselves.")
    prefix = slug(prefix) if prefix else _issue_prefix(store, next(iter(repositories), ""))
    for place, (issue, given) in enumerate(sorted(parsed, key=lambda pair: pair[0].number)):
        known = index.operations_of(store.db, f"{prefix}-{issue.number}")
        last = replay([operation for operation in known if operation.kind == IMPORT][-1:])
        if known and not (last and "github" in last.get("extra", {})):
            said = f"{prefix}-{issue.number} is a cell already, and is not from GitHub."
            raise Refusal("conflict", f"{said} Give the issues other ids with --prefix NAME.")
        dates = {
            "created_at": iso(max(version - len(parsed), 1) + place, exact=True),
            "updated_at": iso(version, exact=True),
        }
        row = dates | github.row_for(issue, given, prefix, row_of(last) if last else {})
        yield ImportEntry(f"Issue {issue.number}", row, 100 * place // len(parsed))


def _issue_prefix(store: Store, repository: str) -> str:
    earlier = _earlier(store, "github")
    owners = {id.rpartition("-")[0]: facts.get("repository") for id, (_, facts) in earlier.items()}
    prefix = next((prefix for prefix, owner in owners.items() if owner == repository), "gh")
    if repository and owners.get(prefix) not in (None, repository):
        step = f"Give these other ids with --prefix NAME, or pass --prefix {prefix} if it was renamed."
        raise Refusal("conflict", f"The ids that start with {prefix} belong to {owners[prefix]}. {step}")
    return prefix
