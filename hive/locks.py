"""The locks that filelock does not take for us. The system releases them when their holder dies.

Every write takes `locked`, and every look at a run takes `try_lock`. Importing filelock would add a quarter
to those short commands. Nor has it a shared lock on a plain file. Use filelock for any other lock.
"""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def shared_lock(path: Path) -> Iterator[None]:
    """Many can hold it together, and `try_lock` fails while any does."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


@contextmanager
def try_lock(path: Path, seconds: float = 0) -> Iterator[bool]:
    """Gives whether it was free within that time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + seconds
    with path.open("a") as file:
        while not (held := _take(file.fileno())) and time.monotonic() < deadline:
            time.sleep(0.004)
        yield held


def _take(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
