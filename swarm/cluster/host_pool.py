"""The hosts that a run can use now, and which of them takes the next job.

Dask cannot choose for us, since a job needs a host that has its agent and that was first sent its commits.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from hive.errors import Refusal
from swarm.cluster.background import in_background
from swarm.cluster.host import ClusterConnection, Host, with_next_step
from swarm.cluster.job_tracker import JobTracker
from swarm.cluster.transfer import refs_under
from swarm.judge.running import Stopped

POLL_SECONDS = 0.25
MAX_POLLS_PER_SECOND = 100  # over all hosts, since each passes through the scheduler
LIST_SECONDS = 0.5  # how often the scheduler is asked for its workers
REJOIN_SECONDS = 2
RETRY_UNFIT_SECONDS = 60
FIRST_JOINS_SECONDS = 10  # so that the first host to answer does not get all the work
LEAVE_SECONDS = 30


class NoSuchHost(Exception):
    """There are hosts, and none of them can do this."""


class HostPool:
    def __init__(self, cluster: ClusterConnection, wait_seconds: float) -> None:
        self.cluster = cluster
        self._wait_seconds = wait_seconds
        self._hosts: list[Host] = []
        self._threads: dict[str, Future[None]] = {}  # one for each worker that Dask lists, by address
        self._joining: set[str] = set()
        self._unfit: dict[str, str] = {}  # address -> why
        self._empty_since: float | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._is_started = False
        with self._changed:
            self._update(cluster.dask.nthreads())
            self._changed.wait_for(lambda: not self._joining, FIRST_JOINS_SECONDS)
            slots = sum(host.info.slots for host in self.live)
            cluster.notices.tell(f"The cluster has {len(self.live)} host(s) with {slots} slot(s).")
            self._is_started = True
        in_background(self._follow_scheduler)

    @property
    def live(self) -> list[Host]:
        return [host for host in self._hosts if not host.lost.done()]

    @contextmanager
    def place(
        self, job: JobTracker, can: Callable[[Host], bool], prefer: Callable[[Host], bool], *, slots: int
    ) -> Iterator[Host]:
        """Wait for a host that can do the job and has as many `slots` free."""
        with self._changed:
            while not (free := [host for host in self._able(can) if host.free_slots >= slots]):
                if job.stop.is_set():
                    raise Stopped
                self._changed.wait(LIST_SECONDS)
            host = min(free, key=lambda host: (not prefer(host), -host.free_slots / host.info.slots))
            host.free_slots -= slots
            host.jobs[job.id] = job
        try:
            yield host
        finally:
            with self._changed:
                host.free_slots += slots
                del host.jobs[job.id]
                self._changed.notify_all()

    def close(self, *, is_over: bool) -> None:
        self._closed.set()
        received = list(refs_under(self.cluster.transfer.root, self.cluster.transfer.accepted))
        leaving = {host: in_background(host.leave, received, is_over) for host in self.live}
        wait(leaving.values(), LEAVE_SECONDS)
        for host, left in leaving.items():
            if not left.done():
                host.give_up("it took too long to tidy up")
            if error := left.exception():
                said = f"Host {host.name} was not tidied, and keeps the work that it has."
                self.cluster.notices.warn(f"{said} {error}".strip())
            elif late := left.result():
                some = ", ".join(late if len(late) <= 3 else [*late[:3], "..."])
                self.cluster.notices.tell(f"What was left on host {host.name} is kept as {some}.")

    def _follow_scheduler(self) -> None:
        while not self._closed.wait(LIST_SECONDS):
            try:
                self._update(self.cluster.dask.nthreads(callback_timeout=self.cluster.settings.lost_after))
            except Exception:  # Dask has many ways to say that the scheduler is gone
                self._update({}, "the scheduler does not answer")

    def _update(self, listed: dict[str, int], why_unlisted: str = "it left the cluster") -> None:
        """`listed` has the number of threads of each Dask worker, by address."""
        with self._changed:
            if self._closed.is_set():
                return
            for host in self.live:
                if host.address not in listed:
                    host.give_up(why_unlisted)
            self._joining &= listed.keys()
            self._threads = {address: each for address, each in self._threads.items() if address in listed}
            for address, slots in listed.items():
                if address not in self._threads or self._threads[address].done():
                    self._joining.add(address)
                    self._threads[address] = in_background(self._join_and_watch, address, slots)

    def _join_and_watch(self, address: str, slots: int) -> None:
        host = None
        try:
            host = Host(self.cluster, address, slots)
        except OSError:  # a broken connection is soon tried again
            pass
        except Exception as error:
            self._unfit[address] = f"Host {address} cannot be used. {with_next_step(error)}"
            self.cluster.notices.warn(self._unfit[address])
        with self._changed:
            self._joining.discard(address)
            if host:
                self._hosts = [*self.live, host]
                self._unfit.pop(address, None)
                if self._is_started:
                    self.cluster.notices.tell(f"Host {host.name} joined, with {slots} slot(s).")
            self._changed.notify_all()
        while host and not (host.lost.done() or self._closed.is_set()):
            host.check_in()
            time.sleep(max(POLL_SECONDS, len(self._hosts) / MAX_POLLS_PER_SECOND))
        self._closed.wait(RETRY_UNFIT_SECONDS if address in self._unfit else REJOIN_SECONDS)

    def _able(self, can: Callable[[Host], bool]) -> list[Host]:
        if not (live := self.live):
            self._refuse_if_none_will_come()
            return []
        self._empty_since = None
        if not (able := list(filter(can, live))) and not self._joining:
            raise NoSuchHost
        return able

    def _refuse_if_none_will_come(self) -> None:
        resume = f"Then run `swarm orchestrate resume {self.cluster.settings.run}`."
        if self._threads and self._threads.keys() <= self._unfit.keys():
            raise Refusal("unavailable", f"{self._unfit[min(self._threads)]} {resume}")
        if self.cluster.dask.status == "closed":
            raise Refusal("unavailable", f"The scheduler has gone. Start it again. {resume}")
        if self._empty_since is None:
            self._empty_since = time.monotonic()
            self.cluster.notices.tell(f"No host is there. Waiting up to {self._wait_seconds:g} s for one.")
        if time.monotonic() - self._empty_since > self._wait_seconds:
            step = "Check that the scheduler answers, and start a host with `dask worker`."
            raise Refusal("unavailable", f"The cluster has no host. {step} {resume}")
