"""What a subtask changed, and what its worker printed."""

from pathlib import Path

from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from swarm.runs.record import Record, find_run
from swarm.runs.steering import find_subtask
from swarm.workspace.patches import patch_for_reading
from swarm.workspace.places import log_folder, turn_log


@tool("orchestrate diff", "all", slow=True, positional=("subtask",))
def swarm_diff(session: Session, subtask: str | None = None) -> Result:
    """A subtask's change: as merged, or else as last saved.

    Args:
        subtask: Its cell, or a run for the whole of it. By default, the latest run.

    Example:
        swarm orchestrate diff
    """
    store = session.store
    if subtask is None or subtask.startswith("r-"):
        run = Record(store, find_run(store, subtask)).run
        old, new = run.base, run.head
    else:
        record, cell = find_subtask(store, subtask)
        if (commit := record.subtasks[cell].merged_as or record.subtasks[cell].commit) is None:
            raise Refusal("not_ready", f"{cell} has no saved work yet. See `swarm orchestrate logs {cell}`.")
        old, new = f"{commit}^", commit
    patch = store.secrets.mask(patch_for_reading(store.repo.root, old, new))
    return {"diff": patch, "whole": f"git diff {old} {new}"}


def find_log(store: Store, text: str | None) -> tuple[Record, str, Path]:
    """The log of a subtask's latest turn, of "gates", or of the latest run's last turn."""
    if text in (None, "gates", "plan", "code review", "security review", "verification", "test review"):
        record = Record(store, find_run(store, None))
        subject = text or (record.turns[-1].subject if record.turns else "gates")
    else:
        record, subject = find_subtask(store, str(text))
    logs = log_folder(store.repo, record.run.id)
    if subject == "gates":
        return record, subject, logs / "gates.log"
    if not (turns := record.turns_of(subject)):
        raise Refusal(
            "not_ready", f"{subject} has not started. See `swarm orchestrate status {record.run.id}`."
        )
    return record, subject, turn_log(logs, turns[-1].number)
