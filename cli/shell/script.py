"""Piped input as a script. Runs stay in the foreground, so that each line can rely on the one before."""

import sys

from cli.hubs.asking import ask_line
from cli.output import say
from cli.shell.commands import Leave, run_line


def run_script() -> int:
    # A bad byte fails its own line, when that is stored, and not the whole script.
    sys.stdin.reconfigure(encoding="utf-8", errors="surrogateescape", newline=None)  # type: ignore[union-attr]
    results = []
    try:
        while True:
            results.append(run_line(ask_line(""), background=False).ok)
            sys.stdout.flush()
    except (EOFError, Leave):
        if not results:
            say("There was no command on standard input. `swarm --help` lists them.", err=True)
    return 0 if all(results) else 1
