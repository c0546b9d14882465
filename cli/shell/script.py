"""Piped input as a script. Runs stay in the foreground, so that each line can rely on the one before."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from cli.hubs.asking import ask_line
from cli.output import say
from cli.shell.commands import ExitShell, run_line
from cli.signals import STOP_SIGNALS


def run_script() -> int:
    # A bad byte fails its own line, when that is stored, and not the whole script.
    sys.stdin.reconfigure(encoding="utf-8", errors="surrogateescape", newline=None)  # type: ignore[union-attr]
    was_stopped = _watch_signals()
    has_read = has_failed = False
    with suppress(EOFError, ExitShell):
        while not was_stopped():
            line, has_read = ask_line(""), True
            has_failed |= not run_line(line, background=False).ok
            sys.stdout.flush()
        say("Stopped. The rest of the script was not run.", err=True)
        return 1
    if not has_read:
        say("There was no command on standard input. `swarm --help` lists them.", err=True)
    return int(has_failed)


def _watch_signals() -> Callable[[], bool]:
    """A run takes Ctrl-C and SIGTERM for itself. The script must not then start the next one."""
    reader, writer = os.pipe()
    for end in (reader, writer):
        os.set_blocking(end, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

    def was_stopped() -> bool:
        try:
            return any(number in STOP_SIGNALS for number in os.read(reader, 65_536))
        except BlockingIOError:
            return False

    return was_stopped
