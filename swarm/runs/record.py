"""A run in the database. The runner and people's commands change it the same way, in one transaction."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hive.database import Schema
from hive.errors import Refusal, did_you_mean
from hive.repo import Repo
from hive.secrets import Secrets
from hive.session import Session
from hive.store import Store
from swarm.runs.state import Run, Subtask, Turn
from swarm.workspace.commits import readable

SCHEMA = Schema("swarm.migrations", 1)
MOST_WARNINGS = 50
# The fields of a run, a subtask or a turn that hold someone's words. Ids, paths and commands are not masked.
_PROSE = (
    *("acceptance", "action", "description", "feedback", "findings", "goal", "guidance", "handoff"),
    *("message", "output", "question", "reason", "summary", "title", "unapproved", "verification"),
    *("warned", "warnings", "changed_tests", "about"),
)
_LONE = "lone:"  # no run's id starts so


def run_ids(store: Store) -> list[str]:
    """Newest first."""
    return [row[0] for row in store.tables(SCHEMA).execute("SELECT id FROM runs ORDER BY number DESC")]


def find_run(store: Store, text: str | None) -> str:
    """The run with this id or unique start of one; by default the latest."""
    ids = run_ids(store)
    if not ids:
        raise Refusal("not_found", 'There is no run yet. Start one with `swarm orchestrate swarm "TASK"`.')
    if text is None:
        return ids[0]
    wanted = text.strip().lower().removeprefix("swarm/")
    found = [run for run in ids if run.startswith((wanted, f"r-{wanted}"))]
    if len(found) > 1:
        raise Refusal("ambiguous", f"{text!r} could be {', '.join(found[:5])}. Give more of the id.")
    if not found:
        hint = did_you_mean(wanted, ids)
        raise Refusal(
            "not_found", f"There is no run {text[:80]!r}.{hint} `swarm orchestrate list` shows them."
        )
    return found[0]


def run_of(store: Store, cell: str) -> str | None:
    """The latest run that has this cell as its epic or as a subtask."""
    query = """
        SELECT id FROM runs WHERE json_extract(state, '$.epic_id') = :cell OR EXISTS
            (SELECT 1 FROM run_subtasks s WHERE s.run = runs.id AND json_extract(s.state, '$.id') = :cell)
        ORDER BY number DESC LIMIT 1"""
    row = store.tables(SCHEMA).execute(query, {"cell": cell}).fetchone()
    return row[0] if row else None


def keep_lone_turn(store: Store, owner: str, turn: Turn) -> None:
    """For a planner or reviewer that was asked outside any run, so that its cost is counted."""
    store.tables(SCHEMA).execute(
        "INSERT INTO run_turns VALUES (?, ?, ?)", (f"{_LONE}{owner}", turn.number, _dump(turn, store.secrets))
    )


def lone_turns(store: Store, since: float = 0) -> list[Turn]:
    query = f"SELECT state FROM run_turns WHERE run GLOB '{_LONE}*' AND json_extract(state, '$.started') >= ?"
    return [Turn(**json.loads(text)) for (text,) in store.tables(SCHEMA).execute(query, (since,))]


class Record:
    run: Run
    subtasks: dict[str, Subtask]  # in plan order
    turns: list[Turn]

    def __init__(self, store: Store, run_id: str) -> None:
        self.store = store
        self.session = Session(store, run_id, fixed=True)  # the run itself owns its cells
        self._db: sqlite3.Connection = store.tables(SCHEMA)
        self._id = run_id
        self._revision = -1
        self._stored: dict[tuple[str, int], dict[str, Any]] = {}
        self.reload()

    @classmethod
    def create(cls, store: Store, run: Run) -> "Record":
        store.tables(SCHEMA).execute(
            "INSERT INTO runs VALUES (NULL, ?, 0, ?)", (run.id, _dump(run, store.secrets))
        )
        return cls(store, run.id)

    def reload(self) -> bool:
        """Take in another process's changes. Returns whether there were any."""
        # While this cursor is open, the queries below see the same moment as it does.
        cursor = self._db.execute(
            "SELECT revision, state FROM runs WHERE id = ? UNION ALL SELECT 0, ''", (self._id,)
        )
        try:
            revision, text = cursor.fetchone()
            if not text:
                raise Refusal(
                    "not_found", f"Run {self._id} was purged. `swarm orchestrate list` shows the rest."
                )
            if revision == self._revision:
                return False
            self._revision, self._run_text, self._stored = revision, text, {}
            self.run = Run.from_json(json.loads(text))
            self.subtasks = {data["id"]: Subtask(**data) for data in self._rows("run_subtasks")}
            self.turns = [Turn(**data) for data in self._rows("run_turns")]
            return True
        finally:
            cursor.close()

    @contextmanager
    def editing(self) -> Iterator[None]:
        try:
            with self.store.transaction():
                self.reload()
                yield
                self._save()
        except BaseException:
            self._revision = -1  # what is in memory was rolled back
            raise

    def tell(self, text: str) -> None:
        """Add a line to the run's story."""
        text = readable(self.store.secrets.mask(text))
        self._db.execute("INSERT INTO run_events VALUES (NULL, ?, ?, ?)", (self._id, self.store.now(), text))

    def warn(self, text: str) -> None:
        """Tell it, and keep it in the summary."""
        if (text := readable(self.store.secrets.mask(text))) not in self.run.warnings:
            self.tell(f"Warning: {text}")
            self.run.warnings = [*self.run.warnings, text][-MOST_WARNINGS:]

    def events(self, after: int = 0) -> list[sqlite3.Row]:
        query = "SELECT id, at, text FROM run_events WHERE run = ? AND id > ? ORDER BY id"
        return self._db.execute(query, (self._id, after)).fetchall()

    @property
    def repo(self) -> Repo:
        """The checkout that the run started from, whose config and packages it uses, while that exists."""
        root, here = Path(self.run.root), self.store.repo
        return Repo(root, here.common_dir) if root != here.root and (root / ".git").exists() else here

    def session_of(self, worker: str | None) -> Session:
        return Session(self.store, worker, fixed=True)

    def with_status(self, *statuses: str) -> list[Subtask]:
        return [subtask for subtask in self.subtasks.values() if subtask.status in statuses]

    def turns_of(self, subject: str) -> list[Turn]:
        return [turn for turn in self.turns if turn.subject == subject]

    def spent(self) -> tuple[float, int]:
        """Dollars and tokens, as far as they are known."""
        return sum(turn.cost_usd or 0 for turn in self.turns), sum(turn.tokens or 0 for turn in self.turns)

    def delete(self) -> None:
        with self.store.transaction():
            self._db.execute("DELETE FROM runs WHERE id = ?", (self._id,))
            for table in ("run_subtasks", "run_turns", "run_events"):
                self._db.execute(f"DELETE FROM {table} WHERE run = ?", (self._id,))

    def _rows(self, table: str) -> Iterator[dict[str, Any]]:
        query = f"SELECT position, state FROM {table} WHERE run = ? ORDER BY position"
        for position, text in self._db.execute(query, (self._id,)).fetchall():
            self._stored[table, position] = json.loads(text)
            yield json.loads(text)

    def _save(self) -> None:
        before, secrets = self._db.total_changes, self.store.secrets
        for table, items in (("run_subtasks", self.subtasks.values()), ("run_turns", self.turns)):
            for position, item in enumerate(items):
                if vars(item) != self._stored.get((table, position)):
                    text = _dump(item, secrets)
                    self._db.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", (self._id, position, text))
                    self._stored[table, position] = json.loads(text)
        if ("run_subtasks", len(self.subtasks)) in self._stored:  # a shorter plan replaced it
            self._db.execute(
                "DELETE FROM run_subtasks WHERE run = ? AND position >= ?", (self._id, len(self.subtasks))
            )
            self._stored = {}
        text = _dump(self.run, secrets)
        if text != self._run_text or self._db.total_changes > before:
            self._revision, self._run_text = self._revision + 1, text
            self._db.execute(
                "UPDATE runs SET revision = ?, state = ? WHERE id = ?", (self._revision, text, self._id)
            )


def _dump(item: object, secrets: Secrets) -> str:
    """Its JSON. The item itself is masked, so that it still equals what is stored."""

    def fields(part: object) -> dict[str, Any]:
        found = vars(part)
        if secrets:
            found.update({name: secrets.mask_data(found[name]) for name in _PROSE if found.get(name)})
        return found

    return json.dumps(item, default=fields, separators=(",", ":"))
