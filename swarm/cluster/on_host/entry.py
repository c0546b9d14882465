"""The functions that Dask calls on a host. It imports them on its event loop, so this file is light."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

from hive.errors import EXPECTED, Refusal, as_refusal
from swarm.cluster.messages import Invitation, News, Order, Outcome, Part, Restarted, Welcome

if TYPE_CHECKING:
    from swarm.cluster.on_host.stay import Stay

Value = TypeVar("Value")

_stays: dict[tuple[str, str], "Stay"] = {}  # by Dask worker and run
_slots: dict[str, threading.Semaphore] = {}  # by Dask worker, shared by all runs
_joining = threading.Lock()


async def _in_thread(work: Callable[..., Value], *arguments: object) -> Value:
    try:
        return await asyncio.to_thread(work, *arguments)
    except EXPECTED as error:  # an OSError, such as a full disk, would pass for the network's
        raise as_refusal(error) from None


async def join(their_version: str, invitation: Invitation, dask_worker: Any) -> Welcome:
    if their_version != (ours := version("hiveswarm")):
        raise Refusal("unavailable", f"It has Hiveswarm {ours}, not {their_version}. Install the same one.")
    logging.getLogger("distributed.worker").addFilter(_is_no_poll)
    return await _in_thread(_join, invitation, dask_worker)


def _join(invitation: Invitation, worker: Any) -> Welcome:
    from swarm.cluster.on_host.seat import seat_of
    from swarm.cluster.on_host.stay import Stay

    with _joining:
        if earlier := _stays.get((worker.id, invitation.run)):
            earlier.close()
        _slots.setdefault(worker.id, threading.Semaphore(worker.state.nthreads))
        stay = _stays[worker.id, invitation.run] = Stay(seat_of(worker.id), invitation, worker.state.nthreads)
    is_named = "://" not in str(worker.name)
    return stay.welcome(str(worker.name) if is_named else f"{socket.gethostname()}:{worker.port}")


def _is_no_poll(record: logging.LogRecord) -> bool:
    return record.args != (poll.__name__,)


def _stay(id: str) -> "Stay":
    if found := [stay for stay in list(_stays.values()) if stay.id == id]:
        return found[0]
    raise Restarted("its worker is a new process")


def poll(stay: str, delivered: dict[str, int], stop: bool) -> dict[str, News]:
    """The coordinator's heartbeat, answered with the logs and actions of these tickets."""
    return _stay(stay).poll(delivered, stop)


async def receive(stay: str, part: Part) -> None:
    await _in_thread(_stay(stay).receive, part)


async def fetch(stay: str, bundle: str, offset: int) -> Part:
    return await _in_thread(_stay(stay).fetch, bundle, offset)


async def pack_up(stay: str, delivered: list[str], theirs: list[str]) -> Part | None:
    return await _in_thread(_stay(stay).pack_up, delivered, theirs)


async def leave(stay: str, is_over: bool, dask_worker: Any) -> None:
    await _in_thread(_stays.pop((dask_worker.id, _stay(stay).run)).forget, is_over)


def perform(order: Order) -> Outcome:
    """The Dask task. If Dask runs it again on a restarted worker, the stay is unknown and nothing starts.

    Dask has no public way for a task to learn that it is cancelled, or to keep the profiler off one thread.
    So this reads two of the worker's attributes, and pyproject.toml admits only releases that were tried.
    """
    import distributed

    dask: Any = distributed
    stay, worker = _stay(order.stay), dask.get_worker()
    dask.secede()  # a gate must not wait half an hour for an agent's thread, so `_slots` does the counting

    def is_dropped() -> bool:
        """Dask cancels the tasks of a client that has gone, but cannot end their threads."""
        return getattr(worker.state.tasks.get(order.ticket), "state", "cancelled") == "cancelled"

    # Dask samples each task's stack a hundred times a second, which would be most of a waiting host's work.
    with worker.active_threads_lock:
        worker.active_threads.pop(threading.get_ident())
    try:
        return stay.perform(order, _slots[worker.id], is_dropped)
    finally:
        with worker.active_threads_lock:
            worker.active_threads[threading.get_ident()] = order.ticket
