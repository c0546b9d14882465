"""One host, which is one Dask worker, as the coordinator sees it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

from hive.errors import Refusal
from hive.private import open_private
from swarm.cluster.background import in_background
from swarm.cluster.job_tracker import JobTracker
from swarm.cluster.messages import HostInfo, JobRequest, JobResult, PackPart, RunSettings, UnknownSession
from swarm.cluster.notices import RunNotices
from swarm.cluster.on_host import entry
from swarm.cluster.on_host.cache import SENT
from swarm.cluster.on_host.session import HostSession
from swarm.cluster.release import release
from swarm.cluster.transfer import Transfer

MAX_SHARED_COMMITS = 100
STOPPING_SECONDS = 10  # of silence, once a person is waiting for the run to stop
MAX_CALL_SECONDS = 3600


class HostLost(Exception):
    """The host was given up. Nothing that it says from now on is read."""


def with_next_step(error: BaseException) -> str:
    """What went wrong on a host, and what to do there if the error does not say."""
    if isinstance(error, ImportError):
        return "Install hiveswarm[cluster] where Dask runs."
    if isinstance(error, Refusal) and error.code == "git":
        return f"{error.message.rstrip('.')}. Check free disk space there."
    return str(error)


class ClusterConnection(NamedTuple):
    """What all hosts of a run share."""

    dask: Any  # its client
    settings: RunSettings
    transfer: Transfer
    notices: RunNotices


class Host:
    def __init__(self, cluster: ClusterConnection, address: str, slots: int) -> None:
        """Open a session on the Dask worker at this address."""
        self.address = address
        self.free_slots = slots
        self.jobs: dict[str, JobTracker] = {}
        self.lost: Future[Any] = Future()  # done once it is given up
        self._dask, self._settings, self._transfer, self._notices = cluster
        self._sending = threading.Lock()
        self.info: HostInfo = self._call(entry.join, release(), cluster.settings, slots)
        self.name = self.info.name
        self._shared = self._transfer.present(self.info.commits)  # commits that both have, oldest first
        self._polled_at, self._polling = time.monotonic(), in_background(self._poll)

    def give_up(self, why: str) -> None:
        with suppress(InvalidStateError):  # the first reason stands
            self.lost.set_result(why)
            self._notices.tell(f"Lost host {self.name}: {why}.")

    def check_in(self) -> None:
        """Poll it, or give it up if the last poll is long unanswered. An idle host is polled less often."""
        waited, lost_after = time.monotonic() - self._polled_at, self._settings.lost_after
        if not self._polling.done():
            patience = min(lost_after, STOPPING_SECONDS) if self._is_stopping() else lost_after
            if waited > patience:
                self.give_up(f"it was silent for {patience:g} s")
        elif self.jobs or waited > lost_after / 4:
            self._polled_at, self._polling = time.monotonic(), in_background(self._poll)

    def run(self, job: JobTracker, commits: list[str], *content: object) -> JobResult:
        """Send the commits that it lacks, have it do the job, and fetch the work that it saved."""
        with open_private(job.log) as log:
            log.write(f"[on {self.name}]\n".encode())
        with closing(job):
            with self._sending:
                for commit in commits:
                    self._send(commit, job.stop)
            if job.stop.is_set():
                return JobResult()
            result = self._submit(JobRequest(self.info.session, job.id, *content))
            job.update(result.progress)
        if isinstance(result.value, Refusal):
            raise self._named(result.value)
        if result.saved:
            self._shared += self._fetch(result.saved).values()
        return result

    def leave(self, received: list[str], is_over: bool) -> list[str]:
        """End its session. Returns the refs of saved work that were not among those `received` before."""
        part = self._ask(HostSession.collect_work, received, self._shared[-MAX_SHARED_COMMITS:])
        late = list(self._fetch(part)) if part else []
        self._wait_for(self._call, entry.leave, self.info.session, is_over)
        return late

    def _is_stopping(self) -> bool:
        """One job may be stopped while the run goes on, as are gates whose answer is no longer needed."""
        jobs = list(self.jobs.values())
        return bool(jobs) and all(job.stop.is_set() for job in jobs)

    def _poll(self) -> None:
        while not self.lost.done():
            jobs = dict(self.jobs)
            received = {id: job.received for id, job in jobs.items()}
            stopped = [id for id, job in jobs.items() if job.stop.is_set()]
            try:
                answer = self._call(entry.poll, self.info.session, received, stopped)
            except UnknownSession:
                self.give_up("it restarted")
            except Exception:  # a connection that broke counts as silence
                time.sleep(1)
            else:
                for id, progress in answer.items():
                    jobs[id].update(progress)
                return

    def _send(self, commit: str, stop: threading.Event) -> None:
        shared = self._shared[-MAX_SHARED_COMMITS:]
        if commit in shared or stop.is_set():
            return
        part = self._transfer.pack({f"{SENT}{commit}": commit}, shared)
        while not stop.is_set():
            self._ask(HostSession.receive, part)
            if part.is_last:
                self._shared.append(commit)
                return
            part = self._transfer.read(part.pack, part.end)

    def _fetch(self, part: PackPart) -> dict[str, str]:
        """Take in the pack that begins with this part, and return its refs."""
        self._transfer.receive(part)
        while not part.is_last:
            part = self._ask(HostSession.read, part.pack, part.end)
            self._transfer.receive(part)
        return part.pack.refs

    def _submit(self, request: JobRequest) -> JobResult:
        # The task is tied to this worker. Otherwise Dask would start it again elsewhere, at unseen cost.
        submit = partial(self._dask.submit, key=request.id, workers=[self.address])
        dask_task = self._wait_for(submit, entry.run_job, request)
        try:
            result: JobResult = self._wait_for(dask_task.result)
        except HostLost:
            in_background(dask_task.cancel)
            raise
        return result

    def _ask(self, method: Callable[..., Any], *arguments: object) -> Any:
        """Call a method of its session."""
        return self._wait_for(self._call, entry.call, self.info.session, method, *arguments)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        options = {"workers": [self.address], "callback_timeout": MAX_CALL_SECONDS}
        return self._dask.run(function, *arguments, **options)[self.address]

    def _wait_for(self, call: Callable[..., Any], *arguments: object) -> Any:
        """Only calls to the host go through here, so that trouble on this machine is not blamed on it."""
        if self.lost.done():
            raise HostLost
        future = in_background(call, *arguments)
        wait([future, self.lost], return_when=FIRST_COMPLETED)
        error = future.exception() if future.done() else None
        if isinstance(error, Refusal):
            raise self._named(error)
        if error:  # it is Dask's: the worker died, the scheduler went, or a connection broke
            self.give_up(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
        if self.lost.done():
            raise HostLost
        return future.result()

    def _named(self, refusal: Refusal) -> Refusal:
        return Refusal(refusal.code, f"On host {self.name}: {with_next_step(refusal)}")
