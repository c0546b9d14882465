"""The tables of runs. They are local and never pushed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sqlite_utils import Database, Migrations

migrations = Migrations("swarm.migrations")


@migrations()
def create_runs(db: Database) -> None:
    db.table("runs").create({"number": int, "id": str, "revision": int, "state": str}, pk="number")
    db.table("runs").create_index(["id"], unique=True)
    for name in ("run_subtasks", "run_turns"):
        db.table(name).create({"run": str, "position": int, "state": str}, pk=("run", "position"))
    db.table("run_events").create({"id": int, "run": str, "at": float, "text": str}, pk="id")
    db.table("run_events").create_index(["run", "id"])
    db.table("cell_work").create({"cell": str, "state": str}, pk="cell")


@migrations()
def store_tasks_attempts_and_typed_events(db: Database) -> None:
    from swarm.records import first_release

    db.table("runs").add_column("parent", str)
    db.table("runs").create_index(["parent"])
    for name in ("run_tasks", "run_attempts"):
        db.table(name).create({"run": str, "position": int, "state": str}, pk=("run", "position"))
    db.execute("CREATE INDEX run_tasks_by_id ON run_tasks (json_extract(state, '$.id'))")
    db.table("run_events").add_column("event", str)
    db.execute("UPDATE run_events SET event = json_object('kind', 'notice', 'words', text)")
    first_release.convert(db)
    for name in ("run_subtasks", "run_turns"):
        db.table(name).drop()


@migrations()
def store_as_fields_what_only_sentences_said(db: Database) -> None:
    for run in _editing(db, "runs"):
        commands = [gate["command"] for gate in run.get("gates", ())]
        run["warnings"] = [
            {"text": text, "gate": next((each for each in commands if text.startswith(f"`{each}` ")), "")}
            for text in run.get("warnings", ())
        ]
    for task in _editing(db, "run_tasks"):
        if question := task.get("question"):
            question["text"] = question["text"].removesuffix(f" See `swarm orchestrate diff {task['id']}`.")
    for attempt in _editing(db, "run_attempts"):
        said = attempt.get("feedback", "")
        if found := re.match(r"`(.*?)` failed on the merged commit", said, re.DOTALL):
            attempt["failed_gate"] = found[1]
        elif found := re.match(r"It changed files outside its own: (.*)\. Undo that", said):
            attempt["work"]["outside"] = found[1].split(", ")


def _editing(db: Database, table: str) -> Iterator[dict[str, Any]]:
    """The state in each row, which is written back once the caller has changed it."""
    for row, text in db.execute(f"SELECT rowid, state FROM {table}").fetchall():
        yield (state := json.loads(text))
        if state != json.loads(text):
            db.execute(f"UPDATE {table} SET state = ? WHERE rowid = ?", [json.dumps(state), row])
