"""Keeping an eye on the project from a thread of its own: figures for the toolbar, and news of runs."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from cli.output import one_line, safe
from cli.shell import catalog
from hive.errors import EXPECTED, as_refusal
from hive.repo import Repo
from hive.session import Session
from hive.store import Store
from swarm.model.lifecycle import ASKING

if TYPE_CHECKING:
    from hive.unshared import Unshared
    from swarm.records.record import Record

POLL_SECONDS = 0.4
MAX_QUESTIONS = 5  # of one run at once
_WAITING = ("awaiting_approval", "blocked", "over_budget", "interrupted")
_OF_INTEREST = """
    SELECT id FROM runs WHERE id GLOB '[rb]-*' AND (
        json_extract(state, '$.status') NOT IN ('completed', 'failed', 'cancelled')
        OR json_extract(state, '$.ended') >= ?
    ) ORDER BY number"""


class RunNews(NamedTuple):
    run: str
    style: str  # good, bad or asks
    headline: str
    body: str = ""
    next: str = ""


class RunWatcher(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.toolbar: list[tuple[str, str]] = []  # a style and a few words
        self.news: deque[RunNews] = deque()
        self.prompting = threading.Event()  # it rests while a command has the terminal
        self.has_looked = threading.Event()
        self._began = time.time()
        self._wake = threading.Event()
        self._records: dict[str, Record] = {}
        self._unshared: Unshared | None = None
        self._told: set[tuple[object, ...]] = set()

    def look_now(self) -> None:
        self.prompting.set()
        self._wake.set()

    def run(self) -> None:
        while True:
            try:
                with closing(Store(Repo.find())) as store:
                    self._records = {}
                    self._keep_looking(store)
            except EXPECTED as error:
                self.toolbar = [("asks", one_line(as_refusal(error).message))]
                self._rest(5)

    def _keep_looking(self, store: Store) -> None:
        while True:
            self.look(store)
            self._rest(POLL_SECONDS)

    def _rest(self, seconds: float) -> None:
        if self._wake.wait(seconds):
            self._wake.clear()
            catalog.warm_up()
        self.prompting.wait()

    def look(self, store: Store) -> None:
        from cli.views.swarm import cost
        from hive.tools import hive_stats
        from mail import agents
        from swarm.api.costs import cost_of
        from swarm.records.lookup import other_attempts

        store.refresh()
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        statuses = dict(self._look_at_runs(store, min(midnight, self._began)))
        running = [self._records[run] for run, status in statuses.items() if status == "running"]
        merged = sum(len(record.with_status("merged", "skipped")) for record in running)
        planned = sum(len(record.subtasks) for record in running)
        waiting = sum(
            status in _WAITING or bool(_asking(self._records[run])) for run, status in statuses.items()
        )
        name = os.environ.get("SWARM_AGENT") or store.repo.user
        unread = mailbox["unread"] if (mailbox := agents.find(store, name)) else 0
        today = [
            attempt
            for run in statuses
            for attempt in self._records[run].attempts
            if attempt.started >= midnight
        ]
        spent = cost_of(today + other_attempts(store, midnight))
        or_more = "+" if spent["cost_usd"] and "unpriced_turns" in spent else ""
        progress = f" ({merged}/{planned})" if planned else ""
        self.toolbar = [
            ("good" if running else "", f"{len(running)} running{progress}"),
            *([("asks", f"{waiting} waiting for you")] if waiting else []),
            ("", f"{hive_stats(Session(store))['ready']:,} ready"),
            *self._sharing(store),
            ("asks" if unread else "", f"{unread:,} unread"),
            ("", f"spent today: {cost({'cost_usd': spent['cost_usd']})}{or_more}"),
        ]
        store.flush()
        self.has_looked.set()

    def _sharing(self, store: Store) -> list[tuple[str, str]]:
        from hive.unshared import Unshared

        if store.branch_fault:
            return [("asks", "cannot sync")]
        if self._unshared is None or self._unshared.store is not store:
            self._unshared = Unshared(store)
        count = len(self._unshared.ids())
        return [("", f"{count:,} unshared")] if count else []

    def _look_at_runs(self, store: Store, since: float) -> Iterator[tuple[str, str]]:
        from swarm.api.summary import summarise
        from swarm.records.encoding import SCHEMA
        from swarm.records.liveness import true_status
        from swarm.records.record import Record

        runs = [run for (run,) in store.tables(SCHEMA).execute(_OF_INTEREST, (since,))]
        for run in runs:
            with suppress(*EXPECTED):  # purged just now
                record = self._records[run] = self._records.get(run) or Record(store, run)
                record.reload()
                status = summarise(record)["status"] if record.run.hosted else true_status(record)
                # On opening, only the latest runs that still want something are worth a word.
                is_old = not self.has_looked.is_set() and (
                    run not in runs[-2:] or status not in (*_WAITING, "running")
                )
                self._tell(record, status, quietly=is_old)
                if not record.run.backlog:  # the toolbar counts its runs
                    yield run, status

    def _tell(self, record: "Record", status: str, *, quietly: bool) -> None:
        run = record.run
        questions = {
            (each, record.tasks[each].attempt_count, str(record.tasks[each].question)): each
            for each in _asking(record)
        }
        ending = (run.id, status, run.ended)
        if not quietly:
            if status != "running" and ending not in self._told and (run.unapproved or not questions):
                self.news.append(_ending(record, status))
            fresh = [cell for key, cell in questions.items() if key not in self._told]
            self.news.extend(_question(record, cell) for cell in fresh[:MAX_QUESTIONS])
            if more := len(fresh[MAX_QUESTIONS:]):
                self.news.append(
                    RunNews(run.id, "asks", f"{run.id} has {more} more questions.", next=f"status {run.id}")
                )
        self._told |= {ending, *questions}


def _asking(record: "Record") -> list[str]:
    is_over = record.run.status in ("completed", "failed", "cancelled")
    return [] if is_over else [each.id for each in record.with_status(*ASKING)]


def _question(record: "Record", cell: str) -> RunNews:
    from swarm.api.summary import question_of

    subtask = record.tasks[cell]
    asks, step = (
        ("asks", f"answer {cell} ")
        if subtask.status == "blocked"
        else ("needs approval", f"approve {record.run.id}")
    )
    return RunNews(
        record.run.id,
        "asks",
        f"{one_line(subtask.title)} ({cell}) {asks}:",
        safe(question_of(record, subtask)),
        step,
    )


def _ending(record: "Record", status: str) -> RunNews:
    from cli.views.project import outline
    from cli.views.swarm import cost
    from swarm.api.digest import tally
    from swarm.api.plans import plan_of
    from swarm.api.summary import summarise
    from swarm.model.workflow import Land

    run, summary = record.run, summarise(record)
    if run.backlog:
        style = "good" if status == "completed" and not summary["counts"]["stuck"] else "bad"
        body = safe("\n".join(filter(None, [tally(summary["counts"]), summary.get("reason")])))
        step = "resume backlog" if status == "interrupted" else "status backlog"
        return RunNews(run.id, style, f"Backlog {run.id} {status.replace('_', ' ')}:", body, step)
    if approval := summary.get("approval") if status == "awaiting_approval" else None:
        body = f"{outline(plan_of(record))}\nTo change it first, add --edit."
        return RunNews(
            run.id,
            "asks",
            f"{run.id} awaits your approval:",
            safe(body),
            f"approve {run.id} --hash {approval['hash']}",
        )
    headline = f"{run.id} {status.replace('_', ' ')}"
    facts = f"{len(record.with_status('merged'))} of {len(record.subtasks)} merged. Cost {cost(summary)}."
    body = safe("\n".join(filter(None, [one_line(run.goal)[:200], facts, summary.get("reason")])))
    if status == "completed":
        has_result = not (run.is_handed_over or run.hosted or run.workflow.find(Land) or run.head == run.base)
        step = f"land {run.id}" if has_result else f"/project retrospect {run.id}"
        return RunNews(run.id, "good", f"{headline}, {summary['verification']}:", body, step)
    return RunNews(
        run.id,
        "bad",
        f"{headline}:",
        body,
        f"{'resume' if status in ('interrupted', 'cancelled') else 'status'} {run.id}",
    )
