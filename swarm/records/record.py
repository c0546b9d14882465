"""A run in the database. The runner and people's commands change it the same way, in one transaction."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from hive.database import after_commit
from hive.errors import Refusal
from hive.repo import Repo
from hive.session import Session
from hive.store import Store
from swarm.model.attempt import Attempt
from swarm.model.events import Event
from swarm.model.run import Run
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.notifications.messages import notification_of
from swarm.records import tracking
from swarm.records.encoding import SCHEMA, dump, load
from swarm.records.lookup import find_run, run_of
from swarm.workspace.commits import readable

_SPENDING = ("number", "task", "worker", "agent", "tier", "started", "ended", "ending", "cost_usd", "tokens")


class Record(RunState):
    def __init__(self, store: Store, run_id: str) -> None:
        self.store = store
        self.now = store.now
        self.session = Session(store, run_id, fixed=True)  # the run itself owns its cells
        self._db: sqlite3.Connection = store.tables(SCHEMA)
        self._id = run_id
        self._revision = -1
        self._stored: dict[tuple[str, int], Any] = {}  # a copy of each row, to see what has changed
        self.reload()

    @classmethod
    def create(cls, store: Store, run: Run) -> "Record":
        row = (run.id, dump(run, store.secrets), run.parent)
        store.tables(SCHEMA).execute(
            "INSERT INTO runs (id, revision, state, parent) VALUES (?, 0, ?, ?)", row
        )
        return cls(store, run.id)

    @classmethod
    def find(cls, store: Store, text: str | None) -> "Record":
        """The run that a person has named, or else the latest."""
        return cls(store, find_run(store, text))

    @classmethod
    def of_cell(cls, store: Store, cell: str) -> "Record | None":
        """The latest run that has this cell as its epic or as a subtask."""
        return cls(store, run) if (run := run_of(store, cell)) else None

    def reload(self) -> bool:
        """Take in another process's changes. Returns whether there were any."""
        # While this cursor is open, the queries below see the same moment as it does.
        query = "SELECT revision, state FROM runs WHERE id = ? UNION ALL SELECT 0, ''"
        cursor = self._db.execute(query, (self._id,))
        try:
            revision, text = cursor.fetchone()
            if not text:
                step = "`swarm orchestrate list` shows the rest."
                raise Refusal("not_found", f"Run {self._id} was purged. {step}")
            if revision == self._revision:
                return False
            self._revision, self._run_text, self._stored = revision, text, {}
            self.run = load(Run, text)
            self.tasks = {task.id: task for task in self._rows("run_tasks", Task)}
            self.attempts = list(self._rows("run_attempts", Attempt))
            for attempt in sorted(self.attempts, key=lambda each: each.turn):
                if not attempt.is_spare:
                    self.tasks[attempt.task].attempts.append(attempt)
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

    def emit(self, event: Event) -> None:
        secrets = self.store.secrets
        row = (self._id, self.now(), readable(secrets.mask(event.text)), dump(event, secrets))
        self._db.execute("INSERT INTO run_events (run, at, text, event) VALUES (?, ?, ?, ?)", row)
        tracking.follow(self, self.session, event)
        if notification := notification_of(self, event):
            from swarm.notifications.sending import send

            after_commit(self._db, partial(send, self.repo, secrets, notification, self.now()))

    def warn(self, words: str, *, gate: str = "") -> None:
        super().warn(readable(self.store.secrets.mask(words)), gate=gate)

    def story(self, after: int = 0) -> list[sqlite3.Row]:
        """The id, time and text of each event that has something to tell a person."""
        query = "SELECT id, at, text FROM run_events WHERE run = ? AND id > ? AND text != '' ORDER BY id"
        return self._db.execute(query, (self._id, after)).fetchall()

    def events(self, after: int = 0) -> list[tuple[int, Event]]:
        query = "SELECT id, event FROM run_events WHERE run = ? AND id > ? ORDER BY id"
        return [(id, load(Event, text)) for id, text in self._db.execute(query, (self._id, after))]

    @property
    def repo(self) -> Repo:
        """The checkout that the run started from, whose config and packages it uses, while that exists."""
        root, here = Path(self.run.root), self.store.repo
        return Repo(root, here.common_dir) if root != here.root and (root / ".git").exists() else here

    def session_of(self, worker: str) -> Session:
        return Session(self.store, worker, fixed=True)

    def spent(self) -> tuple[float, int]:
        """Dollars and tokens as far as they are known, with those of the runs that share its budget."""
        query = """
            WITH RECURSIVE family(id) AS (
                SELECT :own
                UNION SELECT parent FROM runs JOIN family USING (id) WHERE parent NOT NULL
                UNION SELECT runs.id FROM runs JOIN family ON parent = family.id
            )
            SELECT total(json_extract(state, '$.cost_usd')), total(json_extract(state, '$.tokens'))
            FROM run_attempts WHERE run != :own AND run IN family"""
        dollars, tokens = self._db.execute(query, {"own": self._id}).fetchone()
        own_dollars, own_tokens = self.own_spending()
        return dollars + own_dollars, int(tokens) + own_tokens

    def forget_tasks(self) -> None:
        """Drop the subtasks of a plan that never ran, to make way for another."""
        self.tasks = {id: task for id, task in self.tasks.items() if task.kind != "change"}
        self._db.execute("DELETE FROM run_tasks WHERE run = ?", (self._id,))
        self._stored = {key: row for key, row in self._stored.items() if key[0] != "run_tasks"}

    def delete(self) -> None:
        """All goes but what each attempt cost, which was spent all the same."""
        with self.store.transaction():
            self._db.execute("DELETE FROM runs WHERE id = ?", (self._id,))
            for table in ("run_tasks", "run_attempts", "run_events"):
                self._db.execute(f"DELETE FROM {table} WHERE run = ?", (self._id,))
            for position, attempt in enumerate(each for each in self.attempts if each.agent):
                text = json.dumps({key: getattr(attempt, key) for key in _SPENDING})
                self._db.execute("INSERT INTO run_attempts VALUES (?, ?, ?)", (self._id, position, text))

    def _rows(self, table: str, kind: type[Any]) -> Iterator[Any]:
        query = f"SELECT position, state FROM {table} WHERE run = ? ORDER BY position"
        for position, text in self._db.execute(query, (self._id,)).fetchall():
            self._stored[table, position] = load(kind, text)
            yield load(kind, text)

    def _save(self) -> None:
        before, secrets = self._db.total_changes, self.store.secrets
        for table, items in (("run_tasks", self.tasks.values()), ("run_attempts", self.attempts)):
            for position, item in enumerate(items):
                if item != self._stored.get((table, position)):
                    text = dump(item, secrets)
                    self._db.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", (self._id, position, text))
                    self._stored[table, position] = load(type(item), text)
        text = dump(self.run, secrets)
        if text != self._run_text or self._db.total_changes > before:
            self._revision, self._run_text = self._revision + 1, text
            query = "UPDATE runs SET revision = ?, state = ?, parent = ? WHERE id = ?"
            self._db.execute(query, (self._revision, text, self.run.parent, self._id))
