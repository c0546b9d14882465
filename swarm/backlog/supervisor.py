"""The backlog's loop. Each cell's run has a thread, and all that the loop knows is in the database."""

import math
import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

from hive.cells.cell import State
from hive.errors import EXPECTED, Refusal, as_refusal
from hive.journal.log import latest_seq
from hive.journal.remotes import sync_remotes
from hive.locks import try_lock
from hive.session import Session
from hive.store import Store
from hive.tools import hive_list, hive_sync, notice_landings
from swarm.api.digest import digest, tally
from swarm.backlog import bids
from swarm.backlog.choosing import Chooser
from swarm.backlog.pull_requests import Followed, PullRequestFollower
from swarm.backlog.runs import CellRuns
from swarm.engine.recovery import noting_failure
from swarm.engine.runner import drive
from swarm.engine.timetable import Timetable
from swarm.landing.prerequisites import base_for
from swarm.model.accounts import local_time
from swarm.model.events import NeedsPerson, Waiting
from swarm.model.lifecycle import RunStatus
from swarm.records.liveness import has_runner, sole_runner
from swarm.records.outsiders import approval_step
from swarm.records.own_cell import why_stuck
from swarm.records.record import Record
from swarm.workspace.commits import resolve

TICK_SECONDS = 0.5
REST_SECONDS = 600  # of a backlog that watches, before it tries again what a setback has stopped
# After so many in a row, the fault is unlikely to be the cells', and the rest are spared.
MAX_SETBACKS = 3
MAX_FAILURES = 10


class ActiveRun(NamedTuple):
    record: Record
    future: Future[None]


def supervise(store: Store, id: str, interrupted: threading.Event) -> Record:
    """Work a new or reopened backlog until it ends. Setting `interrupted` stops it in good order."""
    record = Record(store, id)
    with sole_runner(record), noting_failure(record), try_lock(store.repo.state_dir / "backlog.lock") as held:
        if not held:
            raise Refusal(
                "conflict", "Another backlog runs in this clone. See `swarm orchestrate status backlog`."
            )
        record.reload()
        if record.run.status == "running":
            Supervisor(record, interrupted).run()
    return record


class Supervisor:
    def __init__(self, record: Record, interrupted: threading.Event) -> None:
        assert record.run.backlog
        self.record = record
        self.store = record.store
        self.options = record.run.backlog.options
        self.interrupted = interrupted
        self.claimant = bids.claimant_of(record.repo)
        self.chooser = Chooser(record, self.options, self.claimant)
        self.runs = CellRuns(record, record.run.backlog, self.claimant)
        self.pool = ThreadPoolExecutor(record.run.workflow.workers + 1)  # one follows pull requests
        self.active: dict[str, ActiveRun] = {}
        self.to_resume: list[str] = []
        self.crashed: set[str] = set()  # runs whose runner raised an error, which get a rest
        self.stop = threading.Event()
        self.wake = threading.Event()
        self.follower = PullRequestFollower(record.repo, self.stop)
        self.following: Future[Followed] | None = None
        self.is_shared = self.options.sync and bool(sync_remotes(record.repo).configured)
        self.sync_fault = ""
        self.has_news = False  # for the other clones
        self.seen = -1  # the journal's length when it last found nothing more to start
        self.in_a_row: Counter[str] = Counter()
        self.resting_until = 0.0
        self.timetable = Timetable(record.now)
        self.held: dict[str, str] = {}
        self.lacking: dict[str, str] = {}  # cells whose prerequisites the branch lacked at the last look
        self.last_look: object = None  # the journal's length and the branch's tip

    def run(self) -> None:
        record = self.record
        self._announce()
        bids.withdraw(self.store, self.claimant, bids.open_bids(self.store, self.claimant))
        try:
            while not self._try_step():
                self.wake.wait(min(TICK_SECONDS, self.options.interval))
                self.wake.clear()
        finally:
            self.stop.set()
            self.pool.shutdown()
        self._collect()
        if self.has_news:
            self._sync()
        counts = tally(digest(record)["counts"])
        with record.editing():
            assert record.run.backlog
            record.run.backlog.tally = counts
            record.finish()

    def _announce(self) -> None:
        record, (dollars, _) = self.record, self.record.spent()
        with record.editing():
            record.run.launched = 0
            run, left = record.run, max(record.run.budget_usd - dollars, 0)
            how = f"{run.workflow.workers} at a time, as {self.claimant}, with ${left:.2f} to spend"
            record.tell(f"Backlog {run.id} works the ready cells from {run.base_branch}: {how}.")
            for said in hive_list(record.session, label=self.options.label, limit=1).get("warnings", ()):
                record.warn(said)  # such as of a label that no cell has

    def _try_step(self) -> bool:
        """A passing fault, such as a locked database or a run that a person has just moved, ends no watch."""
        try:
            return self._step()
        except EXPECTED as error:
            if not self.options.watch or self.interrupted.is_set() or self.record.run.stopping:
                raise
            self._set_back(as_refusal(error).message)
            return False

    def _step(self) -> bool:
        """Returns whether it is time to end."""
        record = self.record
        self._collect()
        record.reload()
        if self.interrupted.is_set():
            self._end("interrupted")
        if record.run.stopping:  # at the end of a budget or a streak, the runs under way stop by themselves
            return not self.active or self.interrupted.is_set() or record.run.stopping == "cancelled"
        self.store.refresh()
        if self.options.watch and self.options.pr:
            self._follow()
        has_looked = self.timetable.is_due("look", self.options.interval)
        if has_looked:
            self._look()
        if latest_seq(self.store.db) != self.seen or self.to_resume:
            self._fill()
        if self.has_news and not self.sync_fault:
            self._sync()
        self._announce_wait()
        if self.active or self.options.watch or record.run.stopping:
            return False
        if self.sync_fault:
            self._end("failed", f"{self.sync_fault} To work without the remote, add --no-sync.")
        elif has_looked and not self.to_resume and latest_seq(self.store.db) == self.seen:
            self._end("completed")
        else:  # other clones may have made more cells ready
            self.timetable.due["look"] = 0
        self.wake.set()
        return False

    def _look(self) -> None:
        """Take in what only time, git or another clone has changed."""
        self._sync()
        notice_landings(self.record.session)
        self.seen = -1
        state = (latest_seq(self.store.db), resolve(self.record.repo.root, str(self.record.run.base_branch)))
        if state != self.last_look or self.timetable.is_due("lacking", REST_SECONDS):
            self.lacking, self.last_look = {}, state
        waiting = self.runs.unfinished()
        if not self.sync_fault and self.timetable.is_due("retries", REST_SECONDS):
            self.crashed.clear()
            waiting += self.runs.after_setbacks()
        # A pull request is cheap to try again, and a landing may run the gates.
        if self.timetable.is_due("landings", REST_SECONDS if self.options.pr else math.inf):
            waiting += self.runs.unlanded()
        known = {*self.active, *self.crashed}
        self.to_resume = [id for id in dict.fromkeys([*self.to_resume, *waiting]) if id not in known]

    def _follow(self) -> None:
        """A revision leaves its run reopened, and the next look gives that a runner."""
        if self.following is None and self.timetable.is_due("follow", 2 * self.options.interval):
            self.following = self.pool.submit(self.follower.look)
        elif self.following and self.following.done():
            followed, self.following = self.following.result(), None
            self.timetable.due["follow"] = max(self.timetable.due["follow"], followed.retry_at)
            if followed.news:
                self.timetable.due["look"] = 0
            with self.record.editing():
                for said in followed.news:
                    self.record.tell(said)
                for said in followed.faults:
                    self.record.warn(said)

    def _sync(self) -> None:
        self.has_news = False
        if not self.is_shared:
            self.store.flush()
            return
        try:
            hive_sync(Session(self.store), no_verify=self.options.no_verify)
        except Refusal as refusal:
            if self.options.watch and not self.sync_fault and not self.interrupted.is_set():
                self._needs_person("blocked", f"No cell starts until the hive syncs again. {refusal}")
            self.sync_fault = refusal.message
        else:
            self.sync_fault = ""
            for active in self.active.values():
                self.runs.cancel_if_lost(active.record)

    def _fill(self) -> None:
        """Give every free worker a run."""
        if self.sync_fault or self.store.now() < self.resting_until:
            self.seen = latest_seq(self.store.db)
            return
        while self._room() and self.to_resume and not self._is_over_budget():
            if child := self.runs.take_up(self.to_resume.pop(0)):
                self._drive(child, "Going on with")
        while self._room() and not self.record.run.stopping and not self.interrupted.is_set():
            self.seen, chosen = latest_seq(self.store.db), self._choose()
            if not chosen or self._is_over_budget() or not self._start(chosen):
                break

    def _choose(self) -> dict[str, str | None]:
        """The next cells, each with the commit to start it from."""
        chosen: dict[str, str | None] = {}
        busy, held = [str(each.record.run.cell) for each in self.active.values()], {}
        for cell in self.chooser.candidates():
            id = cell["id"]
            if reason := self._why_held(cell):
                held[id] = reason
            elif self.runs.was_given_up(id):
                step = f"To have it done again, say what to change and run `swarm hive reopen {id}`."
                self.runs.block(id, f"Its last result was given up. {step}")
                self.has_news = True
            elif not self.chooser.shares_files(cell, [*busy, *chosen]):
                try:
                    chosen[id] = base_for(
                        self.store, id, pr=self.options.pr, onto=self.record.run.base_branch
                    )
                except Refusal as refusal:
                    if refusal.code != "not_ready":  # GitHub is away, for the other cells too
                        self._set_back(refusal.message)
                        return {}
                    held[id] = self.lacking[id] = refusal.message
            if len(chosen) == self._room():
                held = self.held | held  # it has not looked at the rest
                break
        self._hold(held)
        return chosen

    def _why_held(self, cell: State) -> str:
        if not self.chooser.authors.needs_approval(cell):
            return self.chooser.why_anothers(cell) or self.lacking.get(cell["id"], "")
        reason = approval_step(cell)
        if self.held.get(cell["id"]) != reason:
            self._needs_person(
                "awaiting_approval", f"{cell['id']} ({cell['title'][:80]}) waits. {reason}", cell["id"]
            )
        return reason

    def _hold(self, held: dict[str, str]) -> None:
        if held != self.held:
            with self.record.editing():
                assert self.record.run.backlog
                self.record.run.backlog.held = self.held = held

    def _start(self, chosen: dict[str, str | None]) -> bool:
        """Returns whether it is worth choosing again."""
        if self.is_shared:
            bids.bid(self.store, self.claimant, list(chosen))
            self._sync()
        self.has_news = True
        try:
            if self.sync_fault:
                return False
            for id, base in chosen.items():
                cell = self.chooser.if_ready(id)
                if cell and not self._why_held(cell) and not self.interrupted.is_set():
                    self._drive(self.runs.start(cell, base), "Started")
        except Refusal as refusal:
            if self.chooser.if_ready(id) is None:  # someone here was quicker
                return True
            if refusal.code in ("not_ready", "conflict", "too_large"):
                self.runs.block(id, f"Its run could not start. {refusal}")
                self._count("failure")
                return True
            self._set_back(refusal.message)
            return False
        finally:
            bids.withdraw(self.store, self.claimant, list(chosen))
        return True

    def _drive(self, child: Record, verb: str) -> None:
        repo, run = self.store.repo, child.run

        def work() -> None:
            with closing(Store(repo)) as store:
                drive(store, run.id, self.stop)

        with self.record.editing():
            self.record.tell(f"{verb} {run.cell} ({run.goal[:80]}) in run {run.id}")
        self.active[run.id] = ActiveRun(child, self.pool.submit(work))
        self.active[run.id].future.add_done_callback(lambda _: self.wake.set())

    def _collect(self) -> None:
        for id in [id for id, active in self.active.items() if active.future.done()]:
            child, future = self.active.pop(id)
            self.has_news, self.seen = True, -1
            child.reload()
            is_stopping = self.stop.is_set() or self.interrupted.is_set()
            may_be_cut_short = is_stopping and child.run.status == "completed" and child.run.reason
            if error := future.exception():
                if has_runner(child):  # a person resumed it at the same moment
                    continue
                said = as_refusal(error).message if isinstance(error, EXPECTED) else f"A bug: {error!r}"
                self.crashed.add(id)
                with self.record.editing():
                    self.record.warn(f"The runner of {child.run.cell} stopped. {said}")
                self._count("setback", said)
            elif child.run.status == "over_budget":
                self._is_over_budget()
            elif not may_be_cut_short:  # the next start tries that landing again
                self._count(self.runs.ended(child), why_stuck(child))

    def _count(self, verdict: str, reason: str = "") -> None:
        if verdict == "done":
            self.in_a_row.clear()
        self.in_a_row[verdict] += 1
        if verdict == "setback" and self.in_a_row[verdict] >= MAX_SETBACKS:
            self._set_back(f"{MAX_SETBACKS} runs in a row could not work. {reason}")
        elif verdict == "failure" and self.in_a_row[verdict] >= MAX_FAILURES:
            self._end("blocked", f"{MAX_FAILURES} cells in a row have failed. Check the agent and the gates.")

    def _set_back(self, reason: str) -> None:
        if not self.options.watch:
            self._end("blocked", reason)
        elif self.store.now() >= self.resting_until:
            self.resting_until = self.timetable.due["retries"] = self.store.now() + REST_SECONDS
            self._needs_person(
                "blocked", f"The backlog tries again in {REST_SECONDS // 60} minutes. {reason}"
            )

    def _is_over_budget(self) -> bool:
        run, (dollars, tokens) = self.record.run, self.record.spent()
        if is_over := dollars >= run.budget_usd or tokens >= run.budget_tokens:
            spent = "budget" if dollars >= run.budget_usd else f"{run.budget_tokens:,} tokens"
            self._end("over_budget", f"It has spent its {spent}.")
        return is_over

    def _announce_wait(self) -> None:
        """One notification, when a usage limit holds up every run."""
        for active in self.active.values():
            active.record.reload()
        waits = [each.record.run.waiting_until or 0 for each in self.active.values()]
        until, now = min(waits, default=0), self.store.now()
        if until > now and (self.record.run.announced_wait or 0) <= now:
            with self.record.editing():
                self.record.run.announced_wait = until
                self.record.emit(Waiting(until=until, local_time=local_time(until, now)))

    def _room(self) -> int:
        return self.record.run.workflow.workers - len(self.active)

    def _end(self, status: RunStatus, reason: str = "") -> None:
        self.to_resume = []
        with self.record.editing():
            self.record.stop(status, reason)

    def _needs_person(self, status: str, words: str, cell: str | None = None) -> None:
        with self.record.editing():
            self.record.emit(NeedsPerson(status=status, words=words, task=cell))
