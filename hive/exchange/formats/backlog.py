"""The folder of Backlog.md: a Markdown file for each task."""

import re
from collections import Counter
from math import inf
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator

from hive.errors import Refusal
from hive.exchange.formats.markdown import Document, read_document
from hive.exchange.rows import RowPart
from hive.exchange.tasks import ImportEntry, ListedTask, TaskList, priority_from, status_from
from hive.parsing import parse_yaml, yaml_events

# The folder `archive` holds abandoned tasks, whose ids have been given out again.
_FOLDERS = {"tasks": "", "completed": "closed", "drafts": "draft"}  # the status that each one gives
_SECTIONS = {
    "description": "description",
    "acceptance criteria": "acceptance_criteria",
    "implementation plan": "design",
    "implementation notes": "notes",
    "final summary": "close_reason",
}
_TASK_FILE = re.compile(r"[^\W\d_]+-\d.*\.md", re.IGNORECASE)
_MARKER = re.compile(r"^<!-- [A-Z_:]+:(?:BEGIN|END) -->\s*?$\n?", re.MULTILINE)
_PEOPLE = re.compile(r"^(?:assignee|reporter):.*(?:\n[ \t]*- .*)*", re.MULTILINE)

_Texts = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class _Header(RowPart):
    id: str
    title: str
    status: str = ""
    priority: str = ""
    type: str = "task"
    ordinal: float = inf
    parent_task_id: str = ""
    assignee: _Texts = []  # noqa: RUF012
    labels: _Texts = []  # noqa: RUF012
    dependencies: _Texts = []  # noqa: RUF012


def folder_of(path: Path) -> Path | None:
    """The backlog that this folder is, or is a part of."""
    top = path.resolve().parent if path.resolve().name in _FOLDERS else path
    return top if _task_files(top) else None


def _task_files(folder: Path) -> list[Path]:
    files = (file for name in _FOLDERS for file in sorted((folder / name).glob("*")))
    return [file for file in files if _TASK_FILE.fullmatch(file.name)]


def read(folder: Path) -> list[TaskList]:
    found = TaskList("Backlog.md", folder, "task")
    headers: dict[ListedTask, _Header] = {}
    for file in _task_files(folder):
        where = f"{file.parent.name}/{file.name}"
        try:
            document = read_document(file)
            header = found.parse(_Header, _front_matter(document), where)
        except Refusal as refusal:
            found.faults.append(ImportEntry(where, refusal))
            continue
        if header:
            headers[found.add(_task(header, document, _FOLDERS[file.parent.name]))] = header
    found.tasks.sort(key=lambda task: (headers[task].ordinal, [*map(int, re.findall(r"\d{1,9}", task.key))]))
    prefixes = Counter(header.id.strip().rpartition("-")[0].lower() for header in headers.values())
    found.name = next((name for name, _ in prefixes.most_common() if name not in ("", "draft")), found.name)
    by_key = {task.key: task for task in found.tasks}
    for task, header in headers.items():
        task.parent = by_key.get(_key(header.parent_task_id))
    found.link({task: list(map(_key, header.dependencies)) for task, header in headers.items()})
    return [found]


def _front_matter(document: Document) -> Any:
    # Backlog.md accepts `assignee: @name`, which is not YAML.
    text = _PEOPLE.sub(lambda people: people[0].replace("@", ""), document.front_matter)
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml_events(text)):
            raise Refusal("invalid", "its front matter has a YAML alias. Write the value out.")
        given = parse_yaml(text)
    except ValueError as error:
        raise Refusal(
            "invalid", f"its front matter is not YAML ({' '.join(str(error).split())[:200]})."
        ) from None
    if not isinstance(given, dict):
        raise Refusal("invalid", "it has no front matter with an id and a title.")
    return {name: value for name, value in given.items() if value not in ("null", "~")}


def _key(id: str) -> str:
    """BACK-07, task-7 and 7 name one task: a project can change its prefix and its padding."""
    prefix, _, number = id.strip().lower().rpartition("-")
    number = re.sub(r"\b0+(?=\d)", "", number)
    return f"draft-{number}" if prefix == "draft" else number


def _task(header: _Header, document: Document, folder_status: str) -> ListedTask:
    status = folder_status or status_from(header.status)
    fields = {name: value for name, value in header.extra.items() if value} | _sections(document)
    fields |= {
        "priority": priority_from(header.priority),
        "issue_type": header.type,
        "assignee": next(iter(header.assignee), None),
        "labels": header.labels,
    }
    return ListedTask(_key(header.id), header.title, status, fields)


def _sections(document: Document) -> dict[str, str]:
    """The fields that its sections fill. Any other section stays in the description."""
    lines = document.lines
    headings = [heading for heading in document.headings if heading.level == 2]
    starts = [*(heading.start for heading in headings), len(lines)]
    sections = {"description": lines[: starts[0]]}
    for heading, end in zip(headings, starts[1:], strict=True):
        name = _SECTIONS.get(heading.text.lower().removesuffix("(optional)").strip())
        sections.setdefault(name or "description", []).extend(
            lines[heading.end if name else heading.start : end]
        )
    return {name: _MARKER.sub("", "\n".join(section)).strip() for name, section in sections.items()}
