"""Running a child process so that nothing it starts outlives it."""

import os
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

import psutil

from hive.git import environment
from hive.private import open_private
from hive.secrets import NO_SECRETS, Secrets
from swarm.descendants import end_all, marked, noting_folder
from swarm.sandbox import UNCONFINED, Sandbox
from swarm.sandbox.refusals import refused_writes

MAX_LOG_BYTES = 8_000_000  # for each process; its tail is kept as well
MAX_LINE_BYTES = 4_000_000
TAIL_BYTES = 6_000
TICK_SECONDS = 0.04
GRACE_SECONDS = 1.0  # between SIGTERM and SIGKILL, in which git removes its lock files
PID_REUSE_SECONDS = 5.0  # pids do not come round this fast, so one that was there all along is not ours
_CHUNK = 1 << 16
_TERMINAL_SIGNALS = (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)

ExitEnding = Literal["exited", "timeout", "cancelled"]
OnLine = Callable[[str], None]


class Exit(NamedTuple):
    ending: ExitEnding
    code: int  # -N or 128 + N for signal N; 127 or 126, as in a shell, if it could not start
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
    on_line: OnLine | None = None,
    on_error_line: OnLine | None = None,
    give_up: Callable[[], bool] = lambda: False,
    unlogged: bytes | None = None,
    interrupt: bool = False,
    sandbox: Sandbox = UNCONFINED,
    secrets: Secrets = NO_SECRETS,
) -> Exit:
    """Run `argv` to its end, appending its output to `log`, then end whatever it left running.

    Args:
        owner: a path without spaces, such as `r-4f2a9c/3/1`, by which `reap` finds the processes.
        on_line: told each line of output.
        on_error_line: if given, standard error goes here and not to `on_line`.
        give_up: asked as often as `stop`, and has the same effect.
        unlogged: lines that start so reach the listeners but not the log.
        interrupt: when ending it early, first send it SIGINT and hear its last words.
        secrets: masked in the log, the tail and the lines.
    """
    mark = f"{owner}/{os.urandom(4).hex()}"
    command, marks = marked(argv, mark)
    with ExitStack() as stack:
        output = stack.enter_context(_Output(stack.enter_context(open_private(log)), unlogged, secrets))
        stack.enter_context(noting_folder(mark, cwd))
        older, started = set(psutil.pids()), time.monotonic()
        listed = started
        try:
            child = sandbox.popen(
                command,
                cwd=cwd,
                env=environment({**env, **marks, "PWD": os.path.abspath(cwd)}),
                stdin=stack.enter_context(_holding(stdin)) if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if on_error_line is None else subprocess.PIPE,
                start_new_session=True,
                preexec_fn=_default_signals if _ignores_signals() else None,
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
            if interrupt:
                child.send_signal(signal.SIGINT)  # does nothing once it has exited
                patience = time.monotonic() + 3 * GRACE_SECONDS
                while child.returncode is None and time.monotonic() < patience:
                    output.read(TICK_SECONDS)
        finally:
            skip = older if time.monotonic() - listed < PID_REUSE_SECONDS else ()
            end_all(mark, grace=0 if ending == "exited" else GRACE_SECONDS, session=child.pid, skip=skip)
        code = child.wait()
        output.finish()
        if code in (126, 127) and command != argv and output.tail.startswith("prlimit: "):
            return Exit(ending, code, f"Could not start {argv[0]}: {output.tail.rpartition(': ')[2]}")
        if code and (advice := refused_writes(sandbox, output.tail)):
            output.record(f"\n{advice}\n".encode(errors="replace"))
        return Exit(ending, code, output.tail)


def reap(owner_prefix: str) -> int:
    """End the processes of an owner and of those below it (`r-1` covers `r-1/3/1`). Returns how many."""
    return end_all(owner_prefix.rstrip("/"), grace=GRACE_SECONDS)


def _ignores_signals() -> bool:
    """`nohup`, and `&` in a script, start us so. A child would inherit that, and could not be interrupted."""
    return signal.SIG_IGN in map(signal.getsignal, _TERMINAL_SIGNALS)


def _default_signals() -> None:
    """Runs in the child. That has a session of its own, so the terminal's signals do not reach it anyway."""
    for number in _TERMINAL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def _holding(text: str) -> BinaryIO:
    """A file, not a pipe: a child that reads none of a long input blocks nobody."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    file.write(text.encode(errors="replace"))
    file.seek(0)
    return file


class _Output(selectors.DefaultSelector):
    """A child's pipes, copied to the log and cut into lines."""

    def __init__(self, log: BinaryIO, unlogged: bytes | None, secrets: Secrets) -> None:
        super().__init__()
        self._log = log
        self._unlogged = unlogged
        self._secrets = secrets
        self._waiting: dict[int, bytes] = {}  # for each pipe, what may be the start of a secret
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
                whole, self._waiting[key.fd] = self._secrets.split(self._waiting.get(key.fd, b"") + data)
                self._pass_on(key.fd, whole)
            else:
                self.unregister(key.fd)
        return bool(ready)

    def record(self, data: bytes) -> None:
        if self._size < MAX_LOG_BYTES:
            self._log.write(data[: MAX_LOG_BYTES - self._size])
        self._size += len(data)
        self._tail = (self._tail + data)[-TAIL_BYTES:]

    def finish(self) -> None:
        for _ in range(64):  # more than a pipe holds, and an end if a writer was out of our reach
            if not self.read(0):
                break
        for pipe, rest in self._waiting.items():
            self._pass_on(pipe, rest)
        for listener, partial in self._listeners.values():
            if partial:
                self._tell(listener, bytes(partial))
        if (over := self._size - MAX_LOG_BYTES) > 0:
            self._log.write(b"\n[%d more bytes, which end:]\n%s" % (over, self._tail[-over:]))

    def close(self) -> None:
        super().close()
        if self._wake is not None:
            os.close(self._wake)

    def _pass_on(self, pipe: int, data: bytes) -> None:
        data = self._secrets.mask_bytes(data)
        if not (self._unlogged and pipe in self._listeners):
            self.record(data)
        self._cut(pipe, data)

    def _cut(self, pipe: int, data: bytes) -> None:
        if pipe not in self._listeners:
            return
        listener, partial = self._listeners[pipe]
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._tell(listener, bytes(partial + end))
            partial.clear()
        if len(partial) < MAX_LINE_BYTES:
            partial += rest

    def _tell(self, listener: OnLine, line: bytes) -> None:
        if self._unlogged and not line.startswith(self._unlogged):
            self.record(line + b"\n")
        listener(line.decode("utf-8-sig", "replace").removesuffix("\r"))
