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
from swarm.cluster.bundles import present, read_bundle, read_part, write_bundle
from swarm.cluster.messages import Order, Outcome, Part, Restarted, Welcome
from swarm.cluster.on_host import entry
from swarm.cluster.ticket import Ticket
from swarm.workspace.commits import work_refs
from swarm.workspace.site import Site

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


def with_step(error: BaseException) -> str:
    """What went wrong on a host, and what to do there if the error does not say."""
    if isinstance(error, ImportError):
        return "Install hiveswarm[cluster] where Dask runs."
    if isinstance(error, Refusal) and error.code == "git":
        return f"{error.message.rstrip('.')}. Check free disk space there."
    return str(error)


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
        self._known = present(site.root, welcome.commits[:MOST_KNOWN])[::-1]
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
            stop = any(ticket.stop.is_set() for ticket in tickets.values())
            try:
                found = call_on(self.client, self.address, entry.poll, self.welcome.stay, delivered, stop)
            except Restarted:
                self.give_up("it restarted")
            except Exception:  # a connection that broke is no answer yet
                time.sleep(1)
            else:
                for id, news in found.items():
                    tickets[id].take(news)
                return

    def carry_out(self, order: Order, commits: list[str], stop: threading.Event) -> Outcome:
        """Send the commits that it lacks, have it do the work, and bring back what it saved."""
        with self._sending:
            for commit in commits:
                self._send(commit, stop)
        if stop.is_set():
            return Outcome()
        outcome = self._perform(order)
        self._bring_back(outcome.saved)
        if outcome.result and outcome.result.work.commit:
            self._known.append(outcome.result.work.commit)
        return outcome

    def leave(self, delivered: list[str], base: str, is_over: bool) -> list[str]:
        """Have it tidy up. Returns the refs of saved work that arrived only now."""
        late = self._bring_back(self._call(entry.pack_up, delivered, [base] if self._known else []))
        self._call(entry.leave, is_over)
        return late

    def _send(self, commit: str, stop: threading.Event) -> None:
        root, theirs = self.site.root, self._known[-MOST_KNOWN:]
        if commit in theirs or stop.is_set():
            return
        if git(root, "rev-list", "-1", commit, "--not", *theirs):
            ref = f"{work_refs(self.site.run)}sending/{self.welcome.stay}"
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
        offset = 0
        while not stop.is_set():
            self._call(entry.receive, part := read_part(path, offset))
            if part.is_last:
                return True
            offset = part.end
        return False

    def _perform(self, order: Order) -> Outcome:
        tasks = []

        def perform() -> Outcome:
            # Tied to this worker, so that Dask never starts it elsewhere behind the runner's back.
            tasks.append(self.client.submit(entry.perform, order, key=order.ticket, workers=[self.address]))
            outcome: Outcome = tasks[0].result()
            return outcome

        try:
            return self._await(perform)
        except Lost:
            in_background(lambda: self.client.cancel(tasks))
            raise

    def _bring_back(self, part: Part | None) -> list[str]:
        """Fetch the rest of a bundle. It can name saved work, and can move no other ref."""
        if part is None:
            return []
        with tempfile.NamedTemporaryFile(dir=self.site.logs) as file:
            file.write(part.data)
            while not part.is_last:
                part = self._call(entry.fetch, part.bundle, part.end)
                file.write(part.data)
            file.flush()
            ours = work_refs(self.site.run)
            return read_bundle(
                self.site.root, Path(file.name), lambda _, ref: ref if ref.startswith(ours) else None
            )

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return self._await(
            lambda: call_on(self.client, self.address, function, self.welcome.stay, *arguments)
        )

    def _await(self, call: Callable[[], Value]) -> Value:
        """Only calls to the host go through here, so that trouble on this machine is not blamed on it."""
        if self.why_lost:
            raise Lost
        future = in_background(call)
        wait([future, self._lost], return_when=FIRST_COMPLETED)
        error = future.exception() if future.done() else None
        if isinstance(error, Refusal):
            raise self.blame(error)
        if error:  # Dask's own: the worker died, the scheduler went, or a connection broke
            self.give_up(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
        if self.why_lost:
            raise Lost
        return future.result()

    def blame(self, refusal: Refusal) -> Refusal:
        return Refusal(refusal.code, f"On host {self.name}: {with_step(refusal)}")
