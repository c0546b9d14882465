"""Running a child process so that nothing it starts outlives it.

Agents' shells leave their process group and session, so descendants are recognised by a mark in their
environment. Unlike a parent's pid, the mark is still there after the runner itself was killed.
"""

import os
import secrets
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

import psutil

from hive.git import environment

MARKS = "SWARM_OWNERS"  # space-separated, since a gate may itself run Hiveswarm
MOST_LOG_BYTES = 8_000_000  # for each process; its tail is kept as well
MOST_LINE_BYTES = 4_000_000
TAIL_BYTES = 6_000
TICK_SECONDS = 0.04
GRACE_SECONDS = 1.0  # between SIGTERM and SIGKILL, in which git removes its lock files
PID_REUSE_SECONDS = 5.0  # pids do not come round this fast, so one that was there all along is not ours
_CHUNK = 1 << 16

ExitEnding = Literal["exited", "timeout", "silent", "cancelled"]
OnLine = Callable[[str], None]


class Exit(NamedTuple):
    ending: ExitEnding
    code: int  # negative for a signal; 127 or 126, as in a shell, if it could not start
    tail: str


def own_command() -> list[str]:
    """The argv that starts this installation, whatever is on PATH or in the working folder."""
    return [sys.executable, "-P", "-m", "hiveswarm"]


def run_process(
    argv: list[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    owner: str,
    log: Path,
    seconds: float,
    stop: threading.Event,
    stdin: str = "",
    silence_seconds: float | None = None,
    on_line: OnLine | None = None,
    on_error_line: OnLine | None = None,
    give_up: Callable[[], bool] = lambda: False,
    unlogged: bytes | None = None,
    interrupt: bool = False,
) -> Exit:
    """Run `argv` to its end, appending its output to `log`, then end whatever it left running.

    Args:
        owner: a path without spaces, such as `r-4f2a9c/3/1`, by which `reap` finds the processes.
        on_line: told each line of output.
        on_error_line: if given, standard error goes here and not to `on_line`.
        give_up: asked as often as `stop`, and has the same effect.
        unlogged: lines that start so reach the listeners but not the log.
        interrupt: when ending it early, first send it SIGINT and hear its last words.
    """
    mark = f"{owner}/{secrets.token_hex(4)}"
    marks = {MARKS: f"{os.environ.get(MARKS, '')} {mark}".strip(), "PWD": os.path.abspath(cwd)}
    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        output = stack.enter_context(_Output(stack.enter_context(log.open("ab", buffering=0)), unlogged))
        older, started = set(psutil.pids()), time.monotonic()
        listed = started
        try:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=environment({**env, **marks}),
                stdin=stack.enter_context(_holding(stdin)) if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if on_error_line is None else subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            output.record(f"Could not start {argv[0]}: {error}\n".encode(errors="replace"))
            return Exit("exited", 127 if isinstance(error, FileNotFoundError) else 126, output.tail)
        stack.enter_context(child)

        ending: ExitEnding | None = None
        try:
            for pipe, listener in ((child.stdout, on_line), (child.stderr, on_error_line)):
                if pipe:
                    output.listen(pipe.fileno(), listener)
            output.wake_on_exit(child)
            while ending is None:
                output.read(TICK_SECONDS)
                now = time.monotonic()
                if PID_REUSE_SECONDS / 2 < now - listed < PID_REUSE_SECONDS:
                    older, listed = older.intersection(psutil.pids()), now
                if child.returncode is not None:
                    ending = "exited"
                elif stop.is_set() or give_up():
                    ending = "cancelled"
                elif now - started > seconds:
                    ending = "timeout"
                elif silence_seconds is not None and now - output.last_heard > silence_seconds:
                    ending = "silent"
            if interrupt:
                child.send_signal(signal.SIGINT)  # does nothing once it has exited
                patience = time.monotonic() + 3 * GRACE_SECONDS
                while child.returncode is None and time.monotonic() < patience:
                    output.read(TICK_SECONDS)
        finally:
            skip = older if time.monotonic() - listed < PID_REUSE_SECONDS else ()
            _end(mark, grace=0 if ending == "exited" else GRACE_SECONDS, session=child.pid, skip=skip)
        code = child.wait()
        output.finish()
        return Exit(ending, code, output.tail)


def reap(owner_prefix: str) -> int:
    """End the processes of an owner and of those below it (`r-1` covers `r-1/3/1`). Returns how many."""
    return _end(owner_prefix.rstrip("/"), grace=GRACE_SECONDS)


def _holding(text: str) -> BinaryIO:
    """A file, not a pipe: a child that reads none of a long input blocks nobody."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    file.write(text.encode(errors="replace"))
    file.seek(0)
    return file


class _Output(selectors.DefaultSelector):
    """A child's pipes, copied to the log and cut into lines."""

    def __init__(self, log: BinaryIO, unlogged: bytes | None) -> None:
        super().__init__()
        self.last_heard = time.monotonic()
        self._log = log
        self._unlogged = unlogged
        self._size = 0
        self._tail = b""
        self._listeners: dict[int, tuple[OnLine, bytearray]] = {}
        self._wake: int | None = None

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="replace")

    def listen(self, pipe: int, listener: OnLine | None) -> None:
        self.register(pipe, selectors.EVENT_READ)
        if listener:
            self._listeners[pipe] = (listener, bytearray())

    def wake_on_exit(self, child: "subprocess.Popen[bytes]") -> None:
        """A grandchild may hold the pipes open, so the exit gets a pipe of its own."""
        self._wake, writer = os.pipe()
        self.register(self._wake, selectors.EVENT_READ)

        def wait() -> None:
            child.wait()
            os.close(writer)

        threading.Thread(target=wait, daemon=True).start()

    def read(self, seconds: float) -> bool:
        ready = self.select(seconds)
        for key, _ in ready:
            if data := os.read(key.fd, _CHUNK):
                self.last_heard = time.monotonic()
                if not (self._unlogged and key.fd in self._listeners):
                    self.record(data)
                self._cut(key.fd, data)
            else:
                self.unregister(key.fd)
        return bool(ready)

    def record(self, data: bytes) -> None:
        if self._size < MOST_LOG_BYTES:
            self._log.write(data[: MOST_LOG_BYTES - self._size])
        self._size += len(data)
        self._tail = (self._tail + data)[-TAIL_BYTES:]

    def finish(self) -> None:
        for _ in range(64):  # more than a pipe holds, and an end if a writer was out of our reach
            if not self.read(0):
                break
        for listener, partial in self._listeners.values():
            if partial:
                self._tell(listener, bytes(partial))
        if (over := self._size - MOST_LOG_BYTES) > 0:
            self._log.write(b"\n[%d more bytes, which end:]\n%s" % (over, self._tail[-over:]))

    def close(self) -> None:
        super().close()
        if self._wake is not None:
            os.close(self._wake)

    def _cut(self, pipe: int, data: bytes) -> None:
        if pipe not in self._listeners:
            return
        listener, partial = self._listeners[pipe]
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._tell(listener, bytes(partial + end))
            partial.clear()
        if len(partial) < MOST_LINE_BYTES:
            partial += rest

    def _tell(self, listener: OnLine, line: bytes) -> None:
        if self._unlogged and not line.startswith(self._unlogged):
            self.record(line + b"\n")
        listener(line.decode(errors="replace").removesuffix("\r"))


def _end(owner: str, *, grace: float, session: int | None = None, skip: Collection[int] = ()) -> int:
    """Signal until a search finds nobody, since a process may fork between the search and the signal."""
    seen: set[psutil.Process] = set()
    polite_until = time.monotonic() + grace
    while found := _find(owner, session, skip) | set(filter(_alive, seen)):
        late = time.monotonic() - polite_until
        for process in found if late >= 0 else found - seen:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if late >= 0 else signal.SIGTERM)
        seen |= found
        if late > 5:  # stuck in the kernel, or another user's
            break
        time.sleep(0.002 if late >= 0 else 0.02)
    return len(seen)


def _find(owner: str, session: int | None, skip: Collection[int]) -> set[psutil.Process]:
    found = set()
    for pid in psutil.pids():
        if pid in skip or pid == os.getpid():
            continue
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if os.getsid(pid) == session or any(f"{m}/".startswith(f"{owner}/") for m in _marks(process)):
                found.add(process)
    if not found:
        return found
    for process in list(found):  # children that cleared their environment
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    me = psutil.Process()
    return set(filter(_alive, found - {me, *me.parents()}))


def _marks(process: psutil.Process) -> list[str]:
    for _ in range(50):
        variables = process.environ()
        # In the middle of exec, a process has neither environment nor arguments. Nor has a kernel thread.
        if variables or process.cmdline() or process.ppid() in (0, 2) or not _alive(process):
            break
        time.sleep(0.001)
    return variables.get(MARKS, "").split()


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
