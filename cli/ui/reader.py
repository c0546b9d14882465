"""What the pages read from. One thread has it, and keeps the runs that it has loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from cli.report.runs import describe_run
from hive.session import Session
from hive.tool import Result
from mail import agents
from swarm.records.encoding import SCHEMA
from swarm.records.lookup import LISTED
from swarm.records.record import Record

MAX_UNFINISHED = 50
MAX_KEPT = 200
UNDER_WAY = ("running", "waiting")

Query = Mapping[str, str]


@dataclass
class Page:
    template: str
    data: Result
    markup: dict[str, Any] = field(default_factory=dict)  # what is masked and escaped already
    stale_after: float | None = None  # seconds, if it shows something that the database does not hold


@dataclass
class _Loaded:
    record: Record
    described: Result | None = None


class Reader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.store = session.store
        self._db = self.store.db
        self._load = lru_cache(MAX_KEPT)(lambda id: _Loaded(Record(self.store, id)))
        self._current: set[str] = set()

    def begin(self) -> None:
        """Call this before each page, within which a run is read once."""
        self.store.refresh()
        if self.store.db is not self._db:  # the file was replaced
            self._db = self.store.db
            self._load.cache_clear()
        self._current.clear()

    def record(self, id: str) -> Record:
        self.run(id)
        return self._load(id).record

    def run(self, id: str) -> Result:
        loaded = self._load(id)
        if loaded.described is None or (id not in self._current and self._has_changed(loaded)):
            loaded.described = describe_run(loaded.record)
        self._current.add(id)
        return loaded.described

    def _has_changed(self, loaded: _Loaded) -> bool:
        """The clock, a runner's death and an edit to a proposed plan's cells leave the record as it is."""
        record, status = loaded.record, (loaded.described or {})["status"]
        may_drift = status in (*UNDER_WAY, "interrupted") or record.run.unapproved or record.run.hosted
        return record.reload() or bool(may_drift)

    def unfinished(self) -> list[Result]:
        """Newest first."""
        query = f"""SELECT id FROM runs WHERE {LISTED}
            AND (json_extract(state, '$.status') NOT IN ('completed', 'cancelled')
                OR json_extract(state, '$.pull_request.stuck') != '')
            ORDER BY number DESC LIMIT {MAX_UNFINISHED}"""
        return [self.run(id) for (id,) in self.store.tables(SCHEMA).execute(query).fetchall()]

    def counts(self) -> Result:
        """For the navigation."""
        runs, mailbox = self.unfinished(), agents.find(self.store, self.session.name)
        return {
            "needs": sum(len(run["needs"]) + has_stopped(run) for run in runs),
            "running": sum(run["status"] in UNDER_WAY for run in runs),
            "unread": mailbox["unread"] if mailbox else 0,
        }


def has_stopped(run: Result) -> bool:
    """Whether the run as a whole waits for a person, and not only through one of its tasks."""
    if run["status"] in (*UNDER_WAY, "completed"):
        return run["status"] == "completed" and bool(run["stuck"])
    return (
        "approval" in run or not run["needs"] or run["status"] in ("over_budget", "interrupted", "cancelled")
    )


def number_in(query: Query, name: str, default: int) -> int:
    """An address that was edited by hand still opens."""
    text = query.get(name, "")
    return max(int(text), 1) if text.isascii() and text.isdecimal() and len(text) < 8 else default
