"""A Dask worker's own folder on its machine, and the guardian that ends its children if it is killed."""

import os
import secrets
import subprocess
import sys
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from swarm.descendants import variables_with
from swarm.processes import reap
from swarm.state_folder import user_state

_held: list[object] = []  # for as long as this process lives


@cache
def seat_of(worker: str) -> Path:
    """A folder that no other live worker has. One that restarts finds its predecessor's caches there."""
    for number in count():
        folder = (user_state() / "hosts" / str(number)).resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(folder / "lock", timeout=0, thread_local=False)
        with suppress(Timeout):
            lock.acquire()
            break
    _held.append(lock)
    with suppress(FileNotFoundError):  # its guardian may still be at work, or have died with it
        reap((folder / "mark").read_text() or "nobody")
    (folder / "mark").write_text(_guarded_mark())
    return folder


@cache
def _guarded_mark() -> str:
    """Mark all later children. Otherwise an agent would go on spending after its Dask worker died."""
    mark = f"host-{secrets.token_hex(4)}"
    ending = [sys.executable, "-P", "-c", f"from swarm.processes import reap; reap({mark!r})"]
    guardian = subprocess.Popen(
        ["sh", "-c", 'read _; exec "$@"', "sh", *ending],  # the pipe closes however this process ends
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    _held.append(guardian)
    os.environ.update(variables_with(mark))
    return mark
