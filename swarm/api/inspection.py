"""What a subtask changed, and what its worker printed."""

import os
from pathlib import Path
from typing import get_args

from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from swarm.api.finding import find_task
from swarm.model.run import PERSONS_RUN
from swarm.model.task import OwnStep, Task
from swarm.records.record import Record
from swarm.workspace.patches import patch_for_reading
from swarm.workspace.places import gate_log, log_folder, turn_log

MAX_DIFF = 60_000
LAST_LINE_BYTES = 500


@tool("orchestrate diff", "coordinator", slow=True, positional=("subtask",))
def swarm_diff(session: Session, subtask: str | None = None) -> Result:
    """A subtask's change: as merged, or else as last saved.

    Args:
        subtask: Its cell, RUN/ID of a candidate, or a whole run. By default, the latest run.

    Example:
        swarm orchestrate diff
    """
    store = session.store
    if subtask is None or (subtask.startswith(PERSONS_RUN) and "/" not in subtask):
        run = Record.find(store, subtask).run
        old, new = run.base, run.head
    else:
        record, cell = find_task(store, subtask)
        if (commit := commit_of(record.tasks[cell])) is None:
            raise Refusal("not_ready", f"{cell} has no saved work yet. See `swarm orchestrate logs {cell}`.")
        old, new = f"{commit}^", commit
    return diff_between(store, old, new)


def diff_between(store: Store, old: str, new: str, most: int = MAX_DIFF) -> Result:
    patch = store.secrets.mask(patch_for_reading(store.repo.root, old, new, most))
    return {"diff": patch, "whole": f"git diff {old} {new}"}


def commit_of(task: Task) -> str | None:
    return task.last.merged_as or task.work.commit if task.attempts else None


def log_tail(log: Path, most: int) -> tuple[str, bool]:
    """Its last `most` bytes as text, and whether more comes before them. It may not exist yet."""
    try:
        with log.open("rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - most, 0))
            return file.read(most).decode(errors="replace"), start > 0
    except FileNotFoundError:
        return "", False


def last_line(log: Path) -> str:
    """A command reports no actions, so what it last printed stands for one."""
    return "".join(log_tail(log, LAST_LINE_BYTES)[0].strip().splitlines()[-1:])


def find_log(store: Store, text: str | None) -> tuple[Record, int | None, Path]:
    """The log of a subtask's or a step's latest attempt, of "gates", or of the latest run's last attempt.

    Also gives the attempt's number, which the gates do not have.
    """
    if text in (None, "gates", *get_args(OwnStep)):
        record = Record.find(store, None)
        attempts = [each for each in record.attempts if text in (None, record.tasks[each.task].step)]
    else:
        record, cell = find_task(store, str(text))
        attempts = record.tasks[cell].attempts
    logs = log_folder(store.repo, record.run.id)
    if attempts:
        return record, attempts[-1].number, turn_log(logs, attempts[-1].number)
    if text in (None, "gates"):
        return record, None, gate_log(logs)
    raise Refusal("not_ready", f"{text} has not started. See `swarm orchestrate status {record.run.id}`.")
