"""Showing a run as it goes: a live table on a terminal, and plain lines anywhere else."""

import sys
from collections.abc import Callable
from datetime import datetime

from cli.output import one_line, say
from swarm.runs.record import Record

FRAME_SECONDS = 0.2


def follow(record: Record, wait_for_end: Callable[[float], bool], *, after: int = 0) -> None:
    """Print the run's story on standard error until `wait_for_end(seconds)` is true."""

    def news() -> list[str]:
        nonlocal after
        events = record.events(after)
        after = events[-1]["id"] if events else after
        return [
            f"{datetime.fromtimestamp(event['at']):%H:%M:%S} {one_line(event['text'])}" for event in events
        ]

    if sys.stderr.isatty():
        from cli.live import show_live

        show_live(record, news, lambda: wait_for_end(FRAME_SECONDS))
        return
    ended = False
    while not ended:
        ended = wait_for_end(FRAME_SECONDS)
        for line in news():
            say(line, err=True)
