"""A run in tmux: a pane that follows it, and one for each attempt under way."""

import os
import shutil
import subprocess
import time
from contextlib import suppress

from cli.following import follow
from cli.hubs.asking import ask_line, on_terminal
from cli.output import one_line, show
from hive.errors import Refusal
from swarm.api.summary import summarise
from swarm.processes import own_command
from swarm.records.liveness import true_status
from swarm.records.record import Record

MAX_PANES = 12  # more would be too small to read


def _tmux(record: Record, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["tmux", *arguments], cwd=record.repo.root, capture_output=True, text=True)


def _as_text(words: str) -> str:
    """tmux would run `#(...)` in a title or a folder, and takes a last `;` for the end of its command."""
    return words.replace("#", "##").rstrip(";")


def open_session(record: Record) -> str:
    run, name = record.run.id, f"swarm-{record.run.id}"
    if not shutil.which("tmux"):
        raise Refusal(
            "unavailable", f"tmux is not on PATH. Install it, or use `swarm orchestrate watch {run}`."
        )
    if (status := true_status(record)) != "running":
        step = f"`swarm orchestrate status {run}` gives the next step."
        raise Refusal("conflict", f"Run {run} is {status.replace('_', ' ')}, so nobody is at work. {step}")
    if _tmux(record, "has-session", "-t", f"={name}").returncode:
        first = [*own_command(), "project", "workspace", "--inside", run]
        folder = _as_text(str(record.repo.root))
        done = _tmux(record, "new-session", "-d", "-s", name, "-c", folder, "-x", "200", "-y", "50", *first)
        if done.returncode:
            raise Refusal("unavailable", f"tmux could not start: {one_line(done.stderr)}. Mend that first.")
    if on_terminal():
        subprocess.run(["tmux", "switch-client" if "TMUX" in os.environ else "attach", "-t", f"={name}"])
    return f"To follow {run} while it lasts, run: tmux attach -t {name}"


def keep_panes(record: Record) -> str:
    """In the first pane, until the run stops and the person has read how."""
    here, shown = os.environ.get("TMUX_PANE", ""), set[int]()
    _tmux(record, "set-option", "-w", "-t", here, "pane-border-status", "top")
    _tmux(record, "select-pane", "-t", here, "-T", record.run.id)

    def has_stopped(seconds: float) -> bool:
        time.sleep(seconds)
        record.reload()
        at_work = [attempt for attempt in record.attempts if attempt.ended is None]
        room = MAX_PANES - sum(attempt.number in shown for attempt in at_work)
        for attempt in [each for each in at_work if each.number not in shown][:room]:
            task = record.tasks[attempt.task]
            logs = [*own_command(), "orchestrate", "logs", f"{record.run.id}/{task.id}"]
            pane = _tmux(record, "split-window", "-d", "-t", here, "-P", "-F", "#{pane_id}", *logs)
            if pane.returncode == 0:  # otherwise the window is full, and a later look tries again
                shown.add(attempt.number)
                title = one_line(f"{attempt.worker}: {task.title}")
                _tmux(record, "select-pane", "-t", pane.stdout.strip(), "-T", _as_text(title[:80]))
                _tmux(record, "select-layout", "-t", here, "tiled")
        return true_status(record) != "running"

    follow(record, has_stopped)
    show("swarm", "swarm_status", summarise(record))
    with suppress(EOFError):
        ask_line("Press Enter to close. ")
    return ""
