"""A progress bar for the few jobs that can take seconds."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

OnProgress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and of how much

QUIET_SECONDS = 0.3


def silent(_what: str, _done: int, _total: int) -> None:
    pass


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """Draws on a terminal's standard error, and only once the job has proved slow."""
    if not sys.stderr.isatty():
        yield silent
        return
    start = time.monotonic()
    with ExitStack() as drawing:
        draw: OnProgress | None = None

        def report(what: str, done: int, total: int) -> None:
            nonlocal draw
            if time.monotonic() - start > QUIET_SECONDS:
                draw = draw or drawing.enter_context(_bar())
                draw(what, done, total)

        yield report


@contextmanager
def _bar() -> Iterator[OnProgress]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("")
        yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total)
