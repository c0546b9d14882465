"""A lock that the system releases when its holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    # Not filelock: every write takes this lock, and importing that would add a quarter to a short command.
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
