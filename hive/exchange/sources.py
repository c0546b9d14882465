"""Telling what kind of file or folder was given, and reading it as rows."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from hive.errors import Refusal
from hive.exchange.dating import changed_at
from hive.exchange.formats import github, ralph, taskmaster
from hive.exchange.placing import Placer, issue_entries
from hive.exchange.tasks import MAX_FILE_BYTES, ImportEntry, TaskList
from hive.files import read_text
from hive.jsonl import MAX_NESTING, is_deeper, parse_line, read_lines
from hive.store import Store
from hive.times import micros

MAX_JSONL_BYTES = 2_000_000_000
ISSUES_JSONL, GITHUB = "issues.jsonl", "GitHub issues"
_FORMATS = (
    "issues.jsonl, JSON of GitHub issues, Task Master's tasks.json, ralph's prd.json, "
    "a Backlog.md folder, and Markdown with `- [ ]` checkboxes, such as spec-kit's and OpenSpec's tasks.md"
)
_NOT_SEARCHED = ("archive", "node_modules")


class Source(NamedTuple):
    format: str
    entries: Iterable[ImportEntry]  # read them in the importing transaction: their ids depend on the hive
    warnings: list[str]  # complete once the entries have been read


def unknown_format(name: object, detail: str = "") -> Refusal:
    said = f"{name} is in an unknown format, so nothing was imported. {detail}".strip()
    return Refusal("invalid", f"{said} These can be imported: {_FORMATS}.")


def open_source(store: Store, path: Path, prefix: str | None) -> Source:
    if not path.exists():
        raise Refusal("not_found", f"There is no file or folder {path}. Check the path.")
    if path.is_dir():
        return _of_lists(store, _lists_in_folder(path), prefix)
    if _is_issues_jsonl(path):
        if prefix:
            raise Refusal("invalid", "The cells of an issues.jsonl keep their ids. Leave out --prefix.")
        return Source(ISSUES_JSONL, _lines(path), [])
    if path.suffix.lower() in (".md", ".markdown"):
        return _of_lists(store, _checklist(path), prefix)
    text = read_text(path, MAX_FILE_BYTES)
    is_json = text.lstrip().startswith(("{", "[")) or (path.suffix.lower() == ".json" and text.strip())
    if not is_json:
        return _of_lists(store, _checklist(path), prefix)
    documents = _json_documents(path, text)
    if ralph.is_prd(documents[0]):
        return _of_lists(store, ralph.read(path, documents[0]), prefix)
    if taskmaster.tags_of(documents[0]):
        return _of_lists(store, taskmaster.read(path, documents[0]), prefix)
    items = list(_flattened(documents))
    if items and not any(map(github.is_issue, items)):
        has_rows = isinstance(items[0], dict) and "issue_type" in items[0]
        raise unknown_format(
            path, "For rows of issues.jsonl, `jq -c '.[]'` puts one on each line." if has_rows else ""
        )
    return Source(GITHUB, issue_entries(store, items, changed_at(path, micros(store.now())), prefix), [])


def _is_issues_jsonl(path: Path) -> bool:
    """By its first line, since the file may be too large to hold in memory."""
    first: dict[str, Any] = {}
    with suppress(Refusal, StopIteration), closing(read_lines(path, MAX_JSONL_BYTES)) as lines:
        first = parse_line(next(lines)[1])
    if github.is_issue(first):
        return False
    return path.suffix.lower() in (".jsonl", ".ndjson") or "_type" in first or {"id", "title"} <= first.keys()


def _lines(path: Path) -> Iterator[ImportEntry]:
    for number, line, percent in read_lines(path, MAX_JSONL_BYTES):
        try:
            yield ImportEntry(f"Line {number}", parse_line(line), percent)
        except Refusal as refusal:
            yield ImportEntry(f"Line {number}", refusal, percent)


def _json_documents(path: Path, text: str) -> list[Any]:
    """`gh api --paginate` prints one after another."""
    documents, end, decoder, start_of_value = [], 0, json.JSONDecoder(), re.compile(r"\S")
    try:
        while start := start_of_value.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid", f"{path} is not valid JSON: {error}. Mend it and try again.") from None
    if is_deeper(documents, MAX_NESTING):
        raise Refusal("invalid", f"{path} is nested too deeply. The limit is {MAX_NESTING} levels.")
    return documents


def _flattened(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from _flattened(value) if isinstance(value, list) else [value]


def _checklist(path: Path) -> list[TaskList]:
    from hive.exchange.formats import backlog, checklist, markdown

    document = markdown.read_document(path)
    if document.front_matter and (folder := backlog.folder_of(path.parent)):
        raise Refusal("invalid", f"{path} is one task of a Backlog.md folder. Import the folder, {folder}.")
    if not document.checkboxes:
        raise (
            unknown_format(path)
            if any(map(str.strip, document.lines))
            else Refusal("invalid", f"{path} is empty.")
        )
    return checklist.read(path, document)


def _lists_in_folder(folder: Path) -> list[TaskList]:
    from hive.exchange.formats import backlog, checklist, markdown

    if top := backlog.folder_of(folder):
        return backlog.read(top)
    lists = []
    for inner, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _NOT_SEARCHED and name[0] != ".")
        if "tasks.md" in files:
            path = Path(inner, "tasks.md")
            lists += checklist.read(path, markdown.read_document(path))
    if not lists:
        raise unknown_format(folder, "It is no Backlog.md folder, and has no tasks.md. Name the file.")
    return lists


def _of_lists(store: Store, lists: list[TaskList], prefix: str | None) -> Source:
    warnings: list[str] = []
    are_several = len({found.path for found in lists}) > 1

    def entries() -> Iterator[ImportEntry]:
        placer = Placer(store, warnings)
        yield from chain.from_iterable(
            placer.entries(found, f"{prefix} {found.name}" if prefix and are_several else prefix)
            for found in lists
        )

    return Source(
        ", ".join(dict.fromkeys(found.format for found in lists if found.tasks)), entries(), warnings
    )
