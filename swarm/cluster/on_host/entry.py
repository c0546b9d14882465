"""The functions that Dask calls on a host. It imports them on its event loop, so this file is light."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import distributed

from hive.errors import EXPECTED, Refusal, as_refusal
from swarm.cluster.background import in_background
from swarm.cluster.messages import HostInfo, JobProgress, JobRequest, JobResult, RunSettings, UnknownSession
from swarm.cluster.profiling import guard_against_deadlock
from swarm.cluster.release import release

if TYPE_CHECKING:
    from swarm.cluster.on_host.session import HostSession

OVERDUE_SECONDS = 3  # without a poll, after which the scheduler is asked whether a job is still wanted

Value = TypeVar("Value")

_sessions: dict[tuple[str, str], "HostSession"] = {}  # by the Dask worker's address and the run
_slots: dict[str, threading.Semaphore] = {}  # by the Dask worker's address, and shared by all runs
_joining = threading.Lock()


async def join(their_version: str, settings: RunSettings, slots: int, dask_worker: Any) -> HostInfo:
    if their_version != (ours := release()):
        raise Refusal("unavailable", f"It has Hiveswarm {ours}, not {their_version}. Install the same one.")
    guard_against_deadlock()
    logging.getLogger("distributed.worker").addFilter(_is_not_about_a_poll)
    address, name = dask_worker.address, str(dask_worker.name)
    if "://" in name:  # it was given no name
        name = f"{socket.gethostname()}:{address.rpartition(':')[2]}"
    return await _in_thread(_open_session, address, name, settings, slots)


def poll(session: str, delivered: dict[str, int], stopped: list[str]) -> dict[str, JobProgress]:
    """The coordinator's heartbeat, which is answered with the progress of these jobs."""
    return _find(session).poll(delivered, stopped)


async def call(session: str, method: Callable[..., Value], *arguments: object) -> Value:
    return await _in_thread(method, _find(session), *arguments)


async def leave(session: str, is_over: bool, dask_worker: Any) -> None:
    await _in_thread(_sessions.pop((dask_worker.address, _find(session).run)).clean_up, is_over)


def run_job(request: JobRequest) -> JobResult:
    """The Dask task. If Dask retries it on a restarted worker, the session is unknown and nothing starts."""
    dask: Any = distributed
    session, address = _find(request.session), dask.get_worker().address
    dask.secede()  # gates must not wait half an hour for an agent's thread, so `_slots` does the counting
    running = in_background(session.run_job, request, _slots[address])
    while not wait([running], OVERDUE_SECONDS).done:
        # The scheduler drops the tasks of a client that has gone, but Dask cannot end their threads.
        if time.monotonic() - session.heard_at > OVERDUE_SECONDS:
            with suppress(Exception):  # without an answer, the job stops after `lost_after`
                if request.id not in dask.get_client().processing([address])[address]:
                    session.jobs[request.id].set()
    return running.result()


async def _in_thread(work: Callable[..., Value], *arguments: object) -> Value:
    try:
        return await asyncio.to_thread(work, *arguments)
    except EXPECTED as error:  # the coordinator would take an OSError, such as a full disk, for the network's
        raise as_refusal(error) from None


def _open_session(address: str, name: str, settings: RunSettings, slots: int) -> HostInfo:
    from swarm.cluster.on_host.host_folder import host_folder
    from swarm.cluster.on_host.session import HostSession

    with _joining:
        if earlier := _sessions.get((address, settings.run)):
            earlier.close()
        _slots.setdefault(address, threading.Semaphore(slots))
        session = _sessions[address, settings.run] = HostSession(name, host_folder(address), settings, slots)
    return session.info


def _find(id: str) -> "HostSession":
    for session in list(_sessions.values()):
        if session.info.session == id:
            return session
    raise UnknownSession("its worker is a new process")


def _is_not_about_a_poll(record: logging.LogRecord) -> bool:
    return record.args != (poll.__name__,)
