"""Reading another tracker's cells into the hive."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hive.cells import index
from hive.cells.cycles import cycles_since
from hive.cells.replay import IMPORT
from hive.database import large_cache
from hive.errors import Refusal
from hive.journal import log
from hive.journal.operation import STRUCTURAL, Operation, to_line
from hive.progress import OnProgress, progress_bar
from hive.session import Session
from hive.store import Store
from hive.times import micros
from hive.tool import Result, tool

if TYPE_CHECKING:
    from hive.exchange.sources import Source
    from hive.secrets import Secrets

MAX_NAMED = 5
MAX_WARNINGS = 100
_EFFECTS = ("created", "updated", "unchanged", "deleted")
_UNMASKED = STRUCTURAL | {"id", "issue_id", "depends_on_id", "type"}


@tool("hive import", "people", positional=("file",))
def hive_import(
    session: Session,
    file: Path | None = None,
    skip_bad_lines: bool = False,
    github: bool = False,
    repo: str | None = None,
    prefix: str | None = None,
) -> Result:
    """Import cells from GitHub's issues, another tracker or a task list.

    It reads issues.jsonl (of swarm-tools, beads or `swarm hive export`), JSON from gh, Task Master's
    tasks.json, ralph's prd.json, a Backlog.md folder, the tasks.md of spec-kit or OpenSpec, and any Markdown
    checklist. Importing again takes only what has changed there. If a line or task is bad, it is named and
    nothing is imported.

    Args:
        file: The file or folder.
        skip_bad_lines: Import the good lines or tasks, and list the bad ones.
        github: Import this repository's issues, through gh.
        repo: Import the issues of this GitHub repository, OWNER/NAME.
        prefix: The start of the new cells' ids. By default it is gh, or the list's name.

    Example:
        swarm hive import .taskmaster/tasks/tasks.json
    """
    from hive.exchange import placing, sources
    from hive.exchange.tasks import slug

    store = session.store
    store.tables()
    if (file is not None) == bool(github or repo):
        raise Refusal("invalid", "Give a file or folder to import, or else --github.")
    if prefix is not None and not slug(prefix):
        raise Refusal("invalid", f"The prefix {prefix[:80]!r} has no letter or digit. Give a short word.")
    with progress_bar() as report:
        if file is None:
            from hive.exchange.gh import fetch_issues

            issues = fetch_issues(store.repo.root, repo, report)
            source = sources.Source(
                sources.GITHUB, placing.issue_entries(store, issues, micros(store.now()), prefix), []
            )
            return _import(store, source, repo or "The repository", skip_bad_lines, report)
        with _rereadable(Path(file), sources.MAX_JSONL_BYTES) as path:
            return _import(store, sources.open_source(store, path, prefix), str(file), skip_bad_lines, report)


@contextmanager
def _rereadable(path: Path, max_bytes: int) -> Iterator[Path]:
    """Telling the format uses up the start of a pipe, so a pipe is copied first."""
    if not path.is_fifo():
        yield path
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with path.open("rb") as pipe, copy.open("wb") as file:
            while file.tell() <= max_bytes and (chunk := pipe.read(1_000_000)):
                file.write(chunk)
        yield copy


def _import(store: Store, source: "Source", name: str, skip_bad: bool, report: OnProgress) -> Result:
    from hive.exchange.sources import ISSUES_JSONL, unknown_format

    db, secrets = store.db, store.secrets
    counts = Counter(dict.fromkeys((*_EFFECTS, "not_cells"), 0))
    faults: list[str] = []
    has_rows = False
    with large_cache(db), store.transaction():
        before = log.latest_seq(db)
        for number, (where, row, percent) in enumerate(source.entries, 1):
            try:
                if isinstance(row, Refusal):
                    raise row
                has_rows = has_rows or ("id" in row and "title" in row)
                counts[_import_row(store, row, secrets)] += 1
            except Refusal as refusal:
                faults.append(f"{where}: {refusal}")
                if not skip_bad and len(faults) > MAX_NAMED:
                    break
            if number % 200 == 0:
                report("Importing", percent, 100)
        named = " ".join(faults[:MAX_NAMED])
        if not any(counts[effect] for effect in _EFFECTS):
            if faults and source.format == ISSUES_JSONL and not has_rows:
                raise unknown_format(name, named)
            if skip_bad or not faults:
                raise Refusal("invalid", f"{name} has nothing that can be imported. {named}".strip())
        if faults and not skip_bad:
            step = "Nothing was imported. Mend them, or pass --skip-bad-lines."
            raise Refusal("invalid", f"{name} has bad lines. {named} {step}")
        index.catch_up(db, before, store.now(), report)
    warnings = [*faults, *source.warnings][:MAX_WARNINGS]
    found = {"cycles": cycles_since(db, before), "bad_lines": len(faults), "warnings": warnings}
    return {"format": source.format, **counts} | {key: value for key, value in found.items() if value}


def _import_row(store: Store, given: dict[str, Any], secrets: "Secrets") -> str:
    """Append the row's operations, and return what they do."""
    from hive.exchange.rows import Row
    from hive.exchange.tasks import validated
    from hive.exchange.versions import operations_for

    if given.get("_type", "issue") != "issue":  # such as a beads memory
        return "not_cells"
    row = validated(Row, secrets.mask_data(given, _UNMASKED))
    known = index.operations_of(store.db, row.id)
    try:
        operations = operations_for(row, known, micros(store.now()))
        written = [(operation, to_line(operation)) for operation in operations]
    except ValueError as error:
        raise Refusal("invalid", f"it holds a value that cannot be stored ({error}).") from None
    for operation, text in written:
        log.append(store.db, operation, text)
    return _effect(operations, known)


def _effect(operations: list[Operation], known: list[Operation]) -> str:
    if not operations:
        return "unchanged"
    if operations[0].kind == IMPORT and operations[0].data.get("deleted"):
        return "deleted"
    return "updated" if known else "created"
