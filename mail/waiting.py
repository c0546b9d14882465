"""Waiting for another process to write."""

import time
from collections.abc import Iterator

from hive.session import Session

MAX_SECONDS = 24 * 3600
POLL_SECONDS = 0.025
RECHECK_SECONDS = 0.5  # holds expire without any write
# With more waits in one process, each looks less often, or the looking would take all of a server's time.
PROMPT_WAITS = 64

_waits: set[object] = set()


def changes(session: Session, seconds: float) -> Iterator[None]:
    """Yield now, whenever the database may have changed, and when the time is up. Stop if cancelled."""
    deadline = time.monotonic() + seconds
    seen, recheck = None, 0.0
    _waits.add(wait := object())
    try:
        while not session.cancelled.is_set():
            now = time.monotonic()
            version = session.store.db.execute("PRAGMA data_version").fetchone()[0]
            if version != seen or now >= min(recheck, deadline):
                seen, recheck = version, now + RECHECK_SECONDS
                yield
            if now >= deadline:
                return
            crowding = max(len(_waits) / PROMPT_WAITS, 1)
            time.sleep(min(POLL_SECONDS * crowding, deadline - now))
    finally:
        _waits.discard(wait)
