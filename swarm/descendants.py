"""Finding and ending all that a process started, and nothing else.

Agents' shells leave their process group and session, so descendants are recognised by a mark in their
environment. Unlike a parent's pid, the mark is still there after the runner itself was killed.

A daemon may clear its environment or write its title over it. So on Linux the mark is also a number, kept in
the limit on file locks, which every child inherits and which the kernel does not enforce.

macOS has no such limit, and hides the environment of its own programs, such as `sh` and `sleep`. There, a
note says who works in each workspace, and an orphan that hides its environment belongs to its folder's owner.
"""

import hashlib
import os
import shutil
import signal
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from swarm import system
from swarm.state_folder import user_state

MARKS = "SWARM_OWNERS"  # space-separated, since a gate may itself run Hiveswarm


def marked(argv: list[str], mark: str) -> tuple[list[str], dict[str, str]]:
    """The command and the variables that give a process, and all that it starts, this mark."""
    # Set from here, the limit would come too late for a child that forks at once.
    setter = [prlimit, f"--locks={_number(mark)}:", "--"] if (prlimit := _prlimit()) else []
    return [*setter, *argv], variables_with(mark)


def variables_with(mark: str) -> dict[str, str]:
    """The marks that this process has, and one more."""
    return {MARKS: f"{os.environ.get(MARKS, '')} {mark}".strip()}


@contextmanager
def noting_folder(mark: str, cwd: Path) -> Iterator[None]:
    """Note whose folder it is, unless it is the person's. The note outlives a killed runner."""
    if _prlimit() or not (folder := cwd.resolve()).is_relative_to(user_state().resolve()):
        yield
        return
    note = _notes() / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    note.parent.mkdir(exist_ok=True)
    note.write_bytes(os.fsencode(f"{mark} {folder}"))
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


def _notes() -> Path:
    return user_state() / "owners"


def _folders_of(owner: str) -> list[str]:
    folders = []
    for note in () if _prlimit() else _notes().glob("*"):
        with suppress(FileNotFoundError):
            mark, _, folder = os.fsdecode(note.read_bytes()).partition(" ")
            if folder and _is_under(mark, owner):
                folders.append(folder)
    return folders


@cache
def _prlimit() -> str | None:
    if not system.HAS_PRLIMIT:
        return None
    me = psutil.Process()
    try:  # a sandbox such as gVisor refuses to set it, and then no command would start
        me.rlimit(psutil.RLIMIT_LOCKS, limits := me.rlimit(psutil.RLIMIT_LOCKS))
    except (psutil.Error, OSError):
        return None
    return shutil.which("prlimit", path=os.defpath) if limits[1] == psutil.RLIM_INFINITY else None


def _number(mark: str) -> int:
    """Its upper half stands for the mark's first part, which is the run. No real limit is so high."""
    run = zlib.crc32(mark.partition("/")[0].encode()) >> 2
    return 1 << 62 | run << 32 | zlib.crc32(mark.encode())


def end_all(owner: str, *, grace: float, session: int | None = None, skip: Collection[int] = ()) -> int:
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
    found, folders = set(), _folders_of(owner)
    for pid in psutil.pids():
        if pid in skip or pid == os.getpid():
            continue
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if (
                os.getsid(pid) == session
                or _has_number(process, owner)
                or (folders and _is_hidden_orphan(process, folders))
                or _has_mark(process, owner)
            ):
                found.add(process)
    if not found:
        return found
    for process in list(found):  # children that cleared their environment
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    me = psutil.Process()
    return set(filter(_alive, found - {me, *me.parents()}))


def of_other_runs() -> Iterator[psutil.Process]:
    """The processes of every run on this machine, but for a run that this process itself belongs to."""
    own = _marks_on(psutil.Process())
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if _marks_on(process) - own:
                yield process


def _marks_on(process: psutil.Process) -> set[str | int]:
    limit = process.rlimit(psutil.RLIMIT_LOCKS)[0] if _prlimit() else 0
    return {*process.environ().get(MARKS, "").split(), *([limit] if limit >> 62 == 1 else [])}


def _has_number(process: psutil.Process, owner: str) -> bool:
    if _prlimit() is None:
        return False
    limit: int = process.rlimit(psutil.RLIMIT_LOCKS)[0]
    return limit == _number(owner) if "/" in owner else limit >> 32 == _number(owner) >> 32


def _has_mark(process: psutil.Process, owner: str) -> bool:
    for _ in range(50):
        variables = process.environ()
        # In the middle of exec, a process has neither environment nor arguments. Nor has a kernel thread.
        if variables or process.cmdline() or process.ppid() in (0, 2) or not _alive(process):
            break
        time.sleep(0.001)
    return any(_is_under(mark, owner) for mark in variables.get(MARKS, "").split())


def _is_hidden_orphan(process: psutil.Process, folders: list[str]) -> bool:
    """A person who looks into a workspace does it from a terminal, or from a program that hides nothing."""
    if process.ppid() != 1 or not any(_is_under(process.cwd(), folder) for folder in folders):
        return False
    with suppress(psutil.AccessDenied):
        if process.environ():
            return False
    return process.terminal() is None


def _is_under(path: str, parent: str) -> bool:
    return f"{path}/".startswith(f"{parent}/")


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
