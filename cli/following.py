"""Showing a run as it goes: a live table on a terminal, and plain lines anywhere else."""

import sys
from collections.abc import Callable
from datetime import datetime

from cli.dispatch import to_json
from cli.invocation import current_invocation
from cli.output import one_line, say
from swarm.model.events import Event
from swarm.records.record import Record

FRAME_SECONDS = 0.2


def in_background() -> bool:
    """Whether the shell ran this command, and wants its prompt back."""
    return current_invocation().in_background


def leave_running(record: Record, as_json: bool) -> None:
    from swarm.api.launch import launch
    from swarm.api.summary import summarise

    run = record.run
    launch(record)
    warnings = "".join(f"Warning: {warning.text}\n" for warning in run.warnings if not record.attempts)
    said = f"{warnings}Run {run.id} goes on in the background. Its questions will appear here."
    current_invocation().next_step = f"orchestrate watch {run.id}"
    if as_json:
        print(to_json(summarise(record)))
    else:
        say(said)


def follow(
    record: Record,
    wait_for_end: Callable[[float], bool],
    *,
    after: int = 0,
    is_shown: Callable[[Event], bool] | None = None,
) -> None:
    """Print the run's story on standard error until `wait_for_end(seconds)` is true."""

    def news() -> list[str]:
        nonlocal after
        events = record.story(after)
        hidden = {id for id, event in record.events(after) if not is_shown(event)} if is_shown else set()
        after = events[-1]["id"] if events else after
        events = [event for event in events if event["id"] not in hidden]
        return [
            f"{datetime.fromtimestamp(event['at']):%H:%M:%S} {one_line(event['text'])}" for event in events
        ]

    if sys.stderr.isatty() and not record.run.backlog:
        from cli.live import show_live

        show_live(record, news, lambda: wait_for_end(FRAME_SECONDS))
        return
    ended = False
    while not ended:
        ended = wait_for_end(FRAME_SECONDS)
        for line in news():
            say(line, err=True)
