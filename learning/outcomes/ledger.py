"""Replaying outcomes and verdicts from the journal into tables, with the same result in any order."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable
from typing import Any, get_args

from hive import parsing
from hive.store import Operation, Store
from learning import fields
from learning.kinds import kind_of
from learning.outcomes.names import is_slip, key_of, outline_of
from learning.outcomes.results import Fate, RunEnding, result_of
from learning.outcomes.score import FEEDBACK
from learning.outcomes.tally import Tally
from learning.schema import SCHEMA
from learning.words import keywords

OUTCOME, ATTEMPT, VERDICT = "learning.outcome", "learning.attempt", "learning.verdict"
RUN, FATE = "learning.run", "learning.fate"
VERDICTS = ("promote", "deprecate", "reset", "forget")
MAX_PATTERNS = 30
MAX_NAME = 120
MAX_PATHS = 50
MAX_LISTED = 200  # of a run's commits, cells, flaky tests and changes
ESTIMATE = ("seconds", "cost_usd", "raw_seconds", "raw_cost_usd", "actual_seconds", "actual_cost_usd")

_DERIVED = "outcomes runs fates results epics attempts conflicts names patterns verdicts observations tallies"
_TABLES = tuple(f"learning_{name}" for name in _DERIVED.split())


def ledger(store: Store) -> sqlite3.Connection:
    """The connection, with every known outcome applied."""
    db = store.tables(SCHEMA)
    store.follow(
        "learning", (OUTCOME, ATTEMPT, VERDICT, RUN, FATE), lambda news: _Replay(db).apply(news), _TABLES
    )
    return db


def digest(data: dict[str, Any]) -> str:
    """Tells a repeated report from a new one."""
    timeless = {key: value for key, value in data.items() if key not in ("at", "retry")}
    return hashlib.sha256(json.dumps(timeless, sort_keys=True).encode()).hexdigest()[:16]


def find_pattern(db: sqlite3.Connection, name: str) -> str | None:
    key = key_of(name)
    found = db.execute("SELECT pattern FROM learning_names WHERE key = ?", (key,)).fetchone()
    return found[0] if found else min(_lookalikes(db, key), default=None)


def _lookalikes(db: sqlite3.Connection, key: str) -> set[str]:
    rows = db.execute("SELECT key, pattern FROM learning_names WHERE outline = ?", (outline_of(key),))
    return {pattern for other, pattern in rows if is_slip(key, other)}


class _Replay:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.tally = Tally(db)
        self.changed: set[str] = set()  # the runs, epics and lone subtasks whose results are out of date

    def apply(self, operations: Iterable[Operation]) -> None:
        steps = {
            OUTCOME: self._outcome,
            ATTEMPT: self._attempt,
            VERDICT: self._verdict,
            RUN: self._run,
            FATE: self._fate,
        }
        for operation in operations:
            at = fields.number(parsing.table(operation.data).get("at"))
            if at is not None:
                steps[operation.kind](operation, at)
        for unit in self.changed:
            self._count(unit)

    def _outcome(self, operation: Operation, at: float) -> None:
        data, target = operation.data, operation.target
        if data.get("feedback") not in FEEDBACK:
            return
        strategy, epic, task = (fields.text(data.get(name)) for name in ("strategy", "epic", "task"))
        keys = self._keys(operation)
        if self._is_replaced("outcomes", operation):
            return
        unit = fields.text(data.get("run")) or epic or target
        earlier = self.db.execute("SELECT unit FROM learning_outcomes WHERE id = ?", (target,))
        self.changed |= {unit, *(row["unit"] for row in earlier)}
        known = "SELECT 1 FROM learning_outcomes WHERE epic = ? AND epic != ''"
        if epic and not self.db.execute(known, (epic,)).fetchone():
            self.db.execute("INSERT INTO learning_epics VALUES (?, ?)", (" ".join(keywords(task)), epic))
        self._put(
            "outcomes",
            operation,
            at=at,
            cell=fields.text(data.get("cell")),
            epic=epic,
            task=task,
            title=fields.text(data.get("title")),
            kind=kind_of(task).name,
            strategy=strategy,
            patterns=json.dumps(keys),
            success=data["feedback"] != "harmful",
            evidence=data.get("evidence") is True,
            score=fields.number(data.get("score")),
            feedback=data["feedback"],
            seconds=fields.number(data.get("seconds")),
            unit=unit,
            is_part=data.get("is_part") is True,
            complexity=fields.number(data.get("complexity"), 6),
            attempt_seconds=fields.number(data.get("attempt_seconds")),
            files=json.dumps(fields.texts(data.get("files"), MAX_PATHS)),
            missed=json.dumps(fields.texts(data.get("missed"), MAX_PATHS)),
        )

    def _run(self, operation: Operation, at: float) -> None:
        data = operation.data
        if data.get("ending") not in get_args(RunEnding) or data.get("feedback") not in FEEDBACK:
            return
        keys = self._keys(operation)
        if self._is_replaced("runs", operation):
            return
        self.changed.add(operation.target)
        task = fields.text(data.get("task"))
        changes = [
            {name: fields.text(change.get(name)) for name in ("what", "subject", "reason")}
            | {name: fields.number(change.get(name)) for name in ("saved_seconds", "saved_usd")}
            for change in fields.objects(data.get("changes"), MAX_LISTED)
        ]
        estimate = parsing.table(data.get("estimate"))
        lists = ("cells", "commits", "flaky")
        self._put(
            "runs",
            operation,
            at=at,
            task=task,
            kind=kind_of(task).name,
            ending=data["ending"],
            revised=data.get("revised") is True,
            strategy=fields.text(data.get("strategy")),
            patterns=json.dumps(keys),
            evidence=data.get("evidence") is True,
            score=fields.number(data.get("score")),
            feedback=data["feedback"],
            branch=fields.text(data.get("branch")),
            changes=json.dumps(changes),
            estimate=json.dumps({name: fields.number(estimate.get(name)) for name in ESTIMATE}),
            **{name: json.dumps(fields.texts(data.get(name), MAX_LISTED)) for name in lists},
        )

    def _fate(self, operation: Operation, at: float) -> None:
        data, run = operation.data, operation.target
        if data.get("fate") not in get_args(Fate):
            return
        self.db.execute(
            "INSERT INTO learning_fates VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
            " (clock, at, holds, reason) = (excluded.clock, excluded.at, excluded.holds, excluded.reason)"
            " WHERE excluded.clock > clock",
            (run, data["fate"], operation.id, at, data.get("holds") is True, fields.text(data.get("reason"))),
        )
        self.changed.add(run)

    def _count(self, unit: str) -> None:
        """Count the result of a run, an epic or a lone subtask, in place of its earlier result."""
        if old := self.db.execute("SELECT * FROM learning_results WHERE id = ?", (unit,)).fetchone():
            for pattern, _ in self._patterns(json.loads(old["patterns"])):
                self.tally.remove(pattern, old["feedback"], old["at"], unit)
            self.db.execute("DELETE FROM learning_results WHERE id = ?", (unit,))
        if result := result_of(self.db, unit):
            self.db.execute(f"INSERT INTO learning_results VALUES ({', '.join('?' * len(result))})", result)
            for pattern, forgotten in self._patterns(json.loads(result.patterns)):
                if result.evidence and result.at > forgotten:
                    self.tally.add(pattern, result.feedback, result.at, unit)

    def _keys(self, operation: Operation) -> list[str]:
        """Register the outcome's patterns. A replaced outcome does too, so that order does not matter."""
        data = operation.data
        names = [
            fields.text(data.get("strategy"), MAX_NAME),
            *fields.texts(data.get("patterns"), MAX_PATTERNS, MAX_NAME),
        ]
        is_evidence = data.get("evidence") is True
        return [self._register(name, operation.id) for name in names if is_evidence and name.strip()]

    def _is_replaced(self, table: str, operation: Operation) -> bool:
        query = f"SELECT 1 FROM learning_{table} WHERE id = ? AND clock >= ?"
        return bool(self.db.execute(query, (operation.target, operation.id)).fetchone())

    def _attempt(self, operation: Operation, at: float) -> None:
        data, target = operation.data, operation.target
        if self._is_replaced("attempts", operation):
            return
        self._put(
            "attempts",
            operation,
            at=at,
            kind=kind_of(fields.text(data.get("task"))).name,
            cell=fields.text(data.get("cell")),
            run=fields.text(data.get("run")),
            retry=data.get("retry") is True,
            tier=fields.text(data.get("tier")),
            model=fields.text(data.get("model")),
            success=data.get("success") is True,
            # Losing a race to the merge, or needing a file that the plan left out, says little of the model.
            evidence=data.get("evidence") is True
            and data.get("ending") != "out_of_scope"
            and (data.get("success") is True or not data.get("conflicts")),
        )
        self.db.execute("DELETE FROM learning_conflicts WHERE attempt = ?", (target,))
        for path in set(fields.texts(data.get("conflicts"), MAX_PATHS)):
            row = (target, path, at, fields.text(data.get("cell")))
            self.db.execute("INSERT INTO learning_conflicts VALUES (?, ?, ?, ?)", row)

    def _verdict(self, operation: Operation, at: float) -> None:
        data = operation.data
        name = fields.text(data.get("pattern"), MAX_NAME)
        if data.get("verdict") not in VERDICTS or not name.strip():
            return
        [(pattern, _)] = self._patterns([self._register(name, operation.id)])
        reason = fields.text(data.get("reason"), 1000)
        row = (operation.id, pattern, operation.id, at, data["verdict"], reason, operation.actor)
        self.db.execute("INSERT OR IGNORE INTO learning_verdicts VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        if data["verdict"] == "forget":
            self._forget(pattern, at)

    def _put(self, table: str, operation: Operation, **row: object) -> None:
        row |= {"id": operation.target, "clock": operation.id, "digest": digest(operation.data)}
        row["cost_usd"] = fields.number(operation.data.get("cost_usd"))
        marks = ", ".join("?" * len(row))
        self.db.execute(
            f"REPLACE INTO learning_{table} ({', '.join(row)}) VALUES ({marks})", (*row.values(),)
        )

    def _patterns(self, keys: list[str]) -> set[tuple[str, float]]:
        query = "SELECT pattern, forgotten FROM learning_names NATURAL JOIN learning_patterns WHERE key = ?"
        return {(row[0], row[1]) for key in keys for row in self.db.execute(query, (key,))}

    def _register(self, name: str, clock: str) -> str:
        """Make sure that the name belongs to a pattern, which goes by its earliest name. Returns its key."""
        key, name = key_of(name), " ".join(name.split())
        if not self._patterns([key]):
            joined = _lookalikes(self.db, key) | {key}
            self.db.execute("INSERT INTO learning_names VALUES (?, ?, ?)", (key, outline_of(key), key))
            insert = "INSERT INTO learning_patterns (pattern, name, named) VALUES (?, ?, ?)"
            self.db.execute(insert, (key, name, clock))
            kept = min(joined)
            for other in joined - {kept}:
                self._merge(kept, other)
        self._offer_name(key, name, clock)
        return key

    def _offer_name(self, key: str, name: str, clock: str) -> None:
        self.db.execute(
            "UPDATE learning_patterns SET name = :name, named = :clock WHERE (named, name) > (:clock, :name)"
            " AND pattern = (SELECT pattern FROM learning_names WHERE key = :key)",
            {"key": key, "name": name, "clock": clock},
        )

    def _merge(self, kept: str, other: str) -> None:
        gone = self.db.execute("SELECT * FROM learning_patterns WHERE pattern = ?", (other,)).fetchone()
        for table in ("names", "verdicts", "observations"):
            self.db.execute(
                f"UPDATE OR REPLACE learning_{table} SET pattern = ? WHERE pattern = ?", (kept, other)
            )
        for table in ("patterns", "tallies"):
            self.db.execute(f"DELETE FROM learning_{table} WHERE pattern = ?", (other,))
        self._offer_name(kept, gone["name"], gone["named"])
        self._forget(kept, gone["forgotten"])

    def _forget(self, pattern: str, until: float) -> None:
        update = "UPDATE learning_patterns SET forgotten = max(forgotten, ?) WHERE pattern = ?"
        self.db.execute(update, (until, pattern))
        self.db.execute(
            "DELETE FROM learning_observations WHERE pattern = :pattern"
            " AND at <= (SELECT forgotten FROM learning_patterns WHERE pattern = :pattern)",
            {"pattern": pattern},
        )
        self.tally.recount(pattern)
