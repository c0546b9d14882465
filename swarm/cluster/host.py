"""A host as the coordinator sees it."""

import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from hive.errors import Refusal
from hive.git import git
from swarm.agents import OnAction
from swarm.cluster import entry
from swarm.cluster.bundles import present, read_bundle, write_bundle
from swarm.cluster.messages import News, Order, Outcome, Welcome
from swarm.workspace.site import Site

PART_BYTES = 8_000_000
MOST_KNOWN = 100
STOPPING_SECONDS = 10  # of silence, once a person is waiting for the run to stop
LONGEST_CALL_SECONDS = 3600

Value = TypeVar("Value")


class Lost(Exception):
    """The host was given up. Nothing that it says from now on is read."""


def in_background(work: Callable[[], Value]) -> Future[Value]:
    """In a daemon thread, since a call to a host that was cut off may never return."""
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def call_on(client: Any, address: str, function: Callable[..., Any], *arguments: object) -> Any:
    return client.run(function, *arguments, workers=[address], callback_timeout=LONGEST_CALL_SECONDS)[address]


class Ticket:
    """An order under way, whose log and actions arrive as if it ran here."""

    def __init__(self, id: str, log: Path, stop: threading.Event, on_action: OnAction) -> None:
        self.id = id
        self.log = log
        self.stop = stop
        self.on_action = on_action
        self.delivered = 0
        self._action: object = None
        self._is_over = False
        self._lock = threading.Lock()

    def take(self, news: News, *, is_last: bool = False) -> None:
        with self._lock:
            if self._is_over:
                return
            if fresh := news.log[self.delivered - news.offset :]:
                with self.log.open("ab") as file:
                    self.delivered += file.write(fresh)
            if news.action and news.action != self._action:
                self._action = news.action
                self.on_action(*news.action)
            self._is_over = is_last


class Host:
    def __init__(self, client: Any, site: Site, address: str, welcome: Welcome, lost_after: float) -> None:
        self.client = client
        self.site = site
        self.address = address
        self.welcome = welcome
        self.name = welcome.name
        self.lost_after = lost_after
        self.attempts = 0
        self.tickets: dict[str, Ticket] = {}
        self._lost: Future[Any] = Future()
        self._asked = time.monotonic()
        self._known = present(site.root, welcome.commits[:MOST_KNOWN])[::-1] if welcome.commits else []
        self._delivered: set[str] = set()
        self._sending = threading.Lock()
        self._polling: Future[None] | None = None

    @property
    def why_lost(self) -> str:
        return self._lost.result() if self._lost.done() else ""

    def give_up(self, why: str) -> None:
        with suppress(InvalidStateError):  # the first reason stands
            self._lost.set_result(why)

    def poll(self) -> None:
        """Ask for news, unless the last question is still open. An idle host is asked less often."""
        now, tickets = time.monotonic(), list(self.tickets.values())
        if self._polling and not self._polling.done():
            is_stopping = any(ticket.stop.is_set() for ticket in tickets)
            patience = min(self.lost_after, STOPPING_SECONDS) if is_stopping else self.lost_after
            if now - self._asked > patience:
                self.give_up(f"it was silent for {patience:g} s")
        elif not self.why_lost and (tickets or now - self._asked > self.lost_after / 4):
            self._asked, self._polling = now, in_background(self._poll)

    def _poll(self) -> None:
        while not self.why_lost:
            tickets = dict(self.tickets)
            delivered = {id: ticket.delivered for id, ticket in tickets.items()}
            try:
                found = self._call(
                    entry.poll, delivered, any(each.stop.is_set() for each in tickets.values())
                )
            except Refusal:
                self.give_up("it restarted")
            except Exception:  # a connection that broke is no answer yet
                time.sleep(1)
            else:
                for id, news in found.items():
                    tickets[id].take(news)
                return

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return call_on(self.client, self.address, function, self.welcome.stay, *arguments)

    def _await(self, work: Callable[[], Value]) -> Value:
        future = in_background(work)
        wait([future, self._lost], return_when=FIRST_COMPLETED)
        # Dask's own errors: the worker died, the scheduler went, or a connection broke.
        if not self.why_lost and (error := future.exception()) and not isinstance(error, Refusal):
            self.give_up(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
        if self.why_lost:
            raise Lost
        return future.result()

    def carry_out(self, order: Order, commits: list[str], stop: threading.Event) -> Outcome:
        self._await(lambda: self._send(commits, stop))
        if stop.is_set():
            return Outcome()
        tasks = []

        def perform() -> Outcome:
            # Tied to this worker, so that Dask never starts it elsewhere behind the runner's back.
            tasks.append(self.client.submit(entry.perform, order, key=order.ticket, workers=[self.address]))
            outcome: Outcome = tasks[0].result()
            return outcome

        try:
            outcome = self._await(perform)
        except Lost:
            in_background(lambda: self.client.cancel(tasks))
            raise
        self._take(outcome.bundle)
        if outcome.result and outcome.result.commit:
            self._known.append(outcome.result.commit)
        return outcome

    def _send(self, commits: list[str], stop: threading.Event) -> None:
        root = self.site.root
        with self._sending:
            for commit in commits:
                theirs = self._known[-MOST_KNOWN:]
                if commit in theirs:
                    continue
                if git(root, "rev-list", "-1", commit, "--not", *theirs):
                    ref = f"refs/swarm-work/{self.site.run}/sending/{self.welcome.stay}"
                    with tempfile.TemporaryDirectory(dir=self.site.logs) as folder:
                        git(root, "update-ref", ref, commit)  # a bundle can hold only what has a name
                        try:
                            write_bundle(root, Path(folder, "bundle"), [ref], theirs)
                        finally:
                            git(root, "update-ref", "-d", ref)
                        if not self._upload(Path(folder, "bundle"), stop):
                            return
                self._known.append(commit)

    def _upload(self, path: Path, stop: threading.Event) -> bool:
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, PART_BYTES):
                if stop.is_set() or self.why_lost:
                    return False
                self._call(entry.receive, offset, file.read(PART_BYTES), offset + PART_BYTES >= size)
        return True

    def _take(self, bundle: bytes) -> None:
        """A host can add saved work, and can move no other ref."""
        if not bundle:
            return
        ours = f"refs/swarm-work/{self.site.run}/"
        with tempfile.NamedTemporaryFile(dir=self.site.logs) as file:
            file.write(bundle)
            file.flush()
            refs = read_bundle(
                self.site.root, Path(file.name), lambda _, ref: ref if ref.startswith(ours) else None
            )
        self._delivered.update(refs)

    def leave(self, base: str, is_over: bool) -> None:
        self._take(self._call(entry.pack_up, list(self._delivered), [base] if self._known else []))
        self._call(entry.leave, is_over)
