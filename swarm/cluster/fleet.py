"""The hosts that a run can use now, and which of them takes the next piece of work."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from hive.errors import Refusal
from swarm.cluster.bundles import refs_under
from swarm.cluster.host import Host, call_on, in_background, with_step
from swarm.cluster.messages import Invitation
from swarm.cluster.notices import RunNotices
from swarm.cluster.on_host import entry
from swarm.cluster.ticket import Ticket
from swarm.config import ClusterConfig
from swarm.judge.running import Stopped
from swarm.workspace.commits import work_refs
from swarm.workspace.site import Site

POLL_SECONDS = 0.25
MOST_POLLS_PER_SECOND = 100  # over all hosts, since each passes through the scheduler
ROSTER_SECONDS = 0.5
REJOIN_SECONDS = 5.0
FIRST_JOINS_SECONDS = 10  # so that the first host to answer does not get all the work
LEAVE_SECONDS = 30


class NoSuchHost(Exception):
    """There are hosts, and none of them can do this."""


class Fleet:
    def __init__(
        self, client: Any, site: Site, invitation: Invitation, config: ClusterConfig, notices: RunNotices
    ) -> None:
        self.client = client
        self.site = site
        self.invitation = invitation
        self.config = config
        self.notices = notices
        self.hosts: dict[str, Host] = {}  # by address
        self._joining: dict[str, Future[Host]] = {}
        self._retry_at: dict[str, float] = {}
        self._unfit: dict[str, str] = {}  # address -> why
        self._listed: list[str] = []
        self._trouble = ""
        self._empty_since: float | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._is_started = False
        self._take_roll(client.nthreads())
        wait(self._joining.values(), FIRST_JOINS_SECONDS)
        self._take_roll(self._listed)
        slots = sum(host.welcome.slots for host in self.hosts.values())
        notices.tell(f"The cluster has {len(self.hosts)} host(s) with {slots} slot(s).")
        self._is_started = True
        self._watching = in_background(self._watch)
        in_background(self._poll)

    def _poll(self) -> None:
        while not self._closed.wait(max(POLL_SECONDS, len(self.hosts) / MOST_POLLS_PER_SECOND)):
            for host in list(self.hosts.values()):
                host.poll()

    def _watch(self) -> None:
        while not self._closed.wait(ROSTER_SECONDS):
            try:
                listed = self.client.nthreads(callback_timeout=self.config.lost_after)
            except Exception as error:  # Dask has many ways to say that the scheduler is gone
                listed, self._trouble = [], f"The scheduler does not answer ({type(error).__name__})."
            else:
                self._trouble = ""
            if not self._closed.is_set():
                self._take_roll(listed)

    def _take_roll(self, listed: list[str]) -> None:
        now = time.monotonic()
        with self._changed:
            self._listed = list(listed)
            for address, host in list(self.hosts.items()):
                if address not in listed:
                    host.give_up("the scheduler does not answer" if self._trouble else "it left the cluster")
                if host.why_lost:
                    del self.hosts[address]
                    self.notices.tell(f"Lost host {host.name}: {host.why_lost}.")
            for address, joining in list(self._joining.items()):
                if joining.done() or address not in listed:
                    del self._joining[address]
                    self._retry_at[address] = now + REJOIN_SECONDS * (12 if address in self._unfit else 1)
                if joining.done() and address in listed:
                    self._admit(address, joining)
            for address in set(listed) - self.hosts.keys() - self._joining.keys():
                if now >= self._retry_at.get(address, 0):
                    self._joining[address] = in_background(partial(self._join, address))
            self._changed.notify_all()

    def _join(self, address: str) -> Host:
        welcome = call_on(self.client, address, entry.join, version("hiveswarm"), self.invitation)
        return Host(self.client, self.site, address, welcome, self.config.lost_after)

    def _admit(self, address: str, joining: Future[Host]) -> None:
        error = joining.exception()
        if error is None:
            host = self.hosts[address] = joining.result()
            self._unfit.pop(address, None)
            if self._is_started:
                self.notices.tell(f"Host {host.name} joined, with {host.welcome.slots} slot(s).")
            if self.site.git.has_commit_hooks and not host.welcome.has_hooks:
                step = "Name a checkout that has them under cluster.checkouts in each host's config."
                self.notices.warn(f"Your commit hooks do not run on every host. {step}")
        elif not isinstance(error, OSError):  # a broken connection is soon tried again
            self._unfit[address] = f"Host {address} cannot be used. {with_step(error)}"
            self.notices.warn(self._unfit[address])

    def has(self, agent: str) -> bool:
        return any(agent in host.welcome.agents for host in list(self.hosts.values()))

    @contextmanager
    def place(
        self, ticket: Ticket, can: Callable[[Host], bool], prefer: Callable[[Host], bool], *, takes_slot: bool
    ) -> Iterator[Host]:
        """Wait for a host that can do the work and has room."""
        with self._changed:
            while not (room := self._with_room(can, takes_slot)):
                if ticket.stop.is_set():
                    raise Stopped
                self._changed.wait(ROSTER_SECONDS)
            host = min(room, key=lambda host: (not prefer(host), host.attempts / host.welcome.slots))
            host.attempts += takes_slot
            host.tickets[ticket.id] = ticket
        try:
            yield host
        finally:
            with self._changed:
                host.attempts -= takes_slot
                del host.tickets[ticket.id]
                self._changed.notify_all()

    def _with_room(self, can: Callable[[Host], bool], takes_slot: bool) -> list[Host]:
        live = [host for host in self.hosts.values() if not host.why_lost]
        able = list(filter(can, live))
        if live:
            self._empty_since = None
        else:
            self._refuse_to_wait_for_ever()
        if live and not able and not self._joining:
            raise NoSuchHost
        return [host for host in able if not takes_slot or host.attempts < host.welcome.slots]

    def _refuse_to_wait_for_ever(self) -> None:
        resume = f"Then run `swarm orchestrate resume {self.site.run}`."
        if self._watching.done():
            self._watching.result()
        if self._listed and all(address in self._unfit for address in self._listed):
            raise Refusal("unavailable", f"{self._unfit[self._listed[0]]} {resume}")
        if self.client.status == "closed":
            raise Refusal("unavailable", f"The scheduler has gone. Start it again. {resume}")
        if self._empty_since is None:
            self._empty_since = time.monotonic()
            self.notices.tell(f"No host is there. Waiting up to {self.config.wait_for_hosts:g} s for one.")
        if time.monotonic() - self._empty_since > self.config.wait_for_hosts:
            step = self._trouble or f"Start one with `dask worker {self.client.scheduler.address}`."
            raise Refusal("unavailable", f"The cluster has no host. {step} {resume}")

    def close(self, base: str, is_over: bool) -> None:
        self._closed.set()
        with self._changed:
            lost = [host for host in self.hosts.values() if host.why_lost]
            live = [host for host in self.hosts.values() if not host.why_lost]
        for host in lost:
            self.notices.tell(f"Lost host {host.name}: {host.why_lost}.")
        delivered = refs_under(self.site.root, work_refs(self.site.run))
        leaving = {host: in_background(partial(host.leave, delivered, base, is_over)) for host in live}
        wait(leaving.values(), LEAVE_SECONDS)
        for host, left in leaving.items():
            if not left.done() or left.exception():
                why = host.why_lost or (left.exception() if left.done() else "It took too long.")
                self.notices.warn(f"Host {host.name} was not tidied, and keeps the work that it has. {why}")
            elif late := left.result():
                some = ", ".join(late[:3]) + ", ..." * (len(late) > 3)
                self.notices.tell(f"What was left on host {host.name} is kept as {some}.")
            host.give_up("the run is over")
