"""Watching what a gate uses while it runs, to tell how many like it a machine has room for."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from statistics import median_low

import psutil

from swarm.model.gates import Footprint, Gate

MIN_SHARED_SECONDS = 1.0  # quicker gates are not worth another workspace, or a turn that may be wasted
FIRST_EPHEMERAL_PORT = 32_768
SAMPLE_SECONDS = 0.2
SAMPLING_SHARE = 0.02  # of one core, at most
MIN_CORES = 0.05  # even a gate that only waits needs its checkout made
# We cannot see a container's ports, and Compose gives the containers of every workspace the same names.
_CONTAINER_TOOLS = ("docker", "docker-compose", "podman", "podman-compose", "nerdctl")


def room_for(gates: Sequence[Gate], machines: int) -> int:
    """On how many commits these can run at once. On each, they run one after another."""
    if are_quick(gates) or any(gate.runs_alone for gate in gates):
        return 1
    return min((gate.footprint.room for gate in gates if gate.footprint.room), default=1) * max(machines, 1)


def are_quick(gates: Sequence[Gate]) -> bool:
    return seconds_of(gates) < MIN_SHARED_SECONDS


def seconds_of(gates: Sequence[Gate]) -> float:
    return sum(gate.footprint.seconds for gate in gates)


@contextmanager
def watching(folder: Path, own_ports: range) -> Iterator[Footprint]:
    """The footprint of our processes that work in this folder. It is whole once the block has ended."""
    watcher, done, started = _Watcher(folder, own_ports), threading.Event(), time.monotonic()

    def watch() -> None:
        pause = SAMPLE_SECONDS
        while not done.wait(pause):
            before = time.thread_time()
            watcher.sample(time.monotonic() - started)
            pause = max(SAMPLE_SECONDS, (time.thread_time() - before) / SAMPLING_SHARE)

    threading.Thread(target=watch, daemon=True).start()
    footprint = Footprint()
    try:
        yield footprint
    finally:
        done.set()
    footprint.seconds, footprint.room = time.monotonic() - started, watcher.room()
    footprint.shared = watcher.shared


class _Watcher:
    def __init__(self, folder: Path, own_ports: range) -> None:
        self.shared = ""
        self._folder = folder
        self._own_ports = own_ports
        self._runnable: list[int] = []
        self._cores = 0.0
        self._memory = 1

    def sample(self, elapsed: float) -> None:
        runnable, seconds, memory = 0, 0.0, 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error), process.oneshot():
                if Path(process.cwd()).is_relative_to(self._folder):
                    runnable += process.status() == psutil.STATUS_RUNNING
                    seconds += sum(process.cpu_times()[:4])  # with its children that have ended
                    memory += process.memory_info().rss
                    self.shared = self.shared or next(self._shared_by(process), "")
        self._runnable.append(runnable)
        self._cores, self._memory = seconds / elapsed, max(self._memory, memory)

    def room(self) -> int:
        """Or 0, if it ended before it was seen."""
        if not self._runnable:
            return 0
        # On a busy machine it gets less processor time than it asks for, which its runnable processes show.
        cores = max(self._cores, median_low(self._runnable), MIN_CORES)
        by_memory = psutil.virtual_memory().available // self._memory
        return max(min(round((os.cpu_count() or 1) / cores), by_memory), 1)

    def _shared_by(self, process: psutil.Process) -> Iterator[str]:
        """Containers, fixed ports that it listens on, and those of this machine's services that it uses."""
        if process.name() in _CONTAINER_TOOLS:
            yield "containers"
        for each in process.net_connections("tcp"):
            is_local = each.raddr and ip_address(each.raddr.ip).is_loopback
            port = each.raddr.port if each.raddr and is_local else 0
            if each.status == psutil.CONN_LISTEN and each.laddr:
                port = each.laddr.port
            if 0 < port < FIRST_EPHEMERAL_PORT and port not in self._own_ports:
                yield f"port {port}"
