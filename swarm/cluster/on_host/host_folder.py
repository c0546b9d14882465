"""A Dask worker's own folder on its machine, and a watchdog that ends its children if it is killed."""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count
from pathlib import Path

from hive.locks import try_lock
from swarm.descendants import variables_with
from swarm.processes import reap
from swarm.state_folder import user_state

_held = ExitStack()  # stays open for as long as this process lives


@cache
def host_folder(worker: str) -> Path:
    """A folder that no other live worker has. One that restarts finds its predecessor's caches there."""
    for number in count():
        folder = (user_state() / "hosts" / str(number)).resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _held.enter_context(try_lock(folder / "lock")):
            break
    with suppress(FileNotFoundError):  # the predecessor's watchdog may be unfinished, or dead as well
        reap((folder / "mark").read_text() or "nobody")
    (folder / "mark").write_text(_start_watchdog())
    return folder


@cache
def _start_watchdog() -> str:
    """Returns the mark that all later children carry. No agent must spend after its Dask worker died."""
    mark = f"host-{secrets.token_hex(4)}"
    ending = [sys.executable, "-P", "-c", f"from swarm.processes import reap; reap({mark!r})"]
    watchdog = subprocess.Popen(
        ["sh", "-c", 'read _; exec "$@"', "sh", *ending],  # the pipe closes however this process ends
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    _held.enter_context(watchdog)
    os.environ.update(variables_with(mark))
    return mark
