"""The run or the task that a person has named."""

from hive.errors import Refusal
from hive.store import Store
from hive.tools import resolve_id
from swarm.model.run import PERSONS_RUN
from swarm.records.record import Record


def find_subtask(store: Store, text: str) -> tuple[Record, str]:
    cell = resolve_id(store, text)
    record = Record.of_cell(store, cell)
    if record is None or cell not in record.subtasks:
        raise Refusal("not_found", f"{cell} is no subtask of a run. `swarm orchestrate status` lists them.")
    return record, cell


def find_task(store: Store, text: str) -> tuple[Record, str]:
    """A subtask by its cell, or any task as RUN/ID."""
    run, _, id = text.partition("/")
    if not id:
        return find_subtask(store, text)
    record = Record.find(store, run)
    if id not in record.tasks:
        step = f"Its tasks are {', '.join(list(record.tasks)[:20])}."
        raise Refusal("not_found", f"Run {record.run.id} has no task {id[:80]!r}. {step}")
    return record, id


def find_asker(store: Store, text: str) -> tuple[Record, str]:
    """A run's id stands for whoever in it has a question, since a planner has no cell."""
    if text != "plan" and not text.lower().startswith(PERSONS_RUN):
        return find_subtask(store, text)
    if "/" in text:
        return find_task(store, text)
    record = Record.find(store, None if text == "plan" else text)
    blocked = [task.id for task in record.tasks.values() if task.status == "blocked"]
    if not blocked or (blocked[1:] and blocked[0] in record.subtasks):  # the others have no cell to name
        step = (
            f"Name one: {', '.join(blocked)}."
            if blocked
            else "To ask for more, use `swarm orchestrate revise`."
        )
        raise Refusal("conflict", f"Run {record.run.id} has {len(blocked)} open questions. {step}")
    return record, blocked[0]


def find_subject(store: Store, text: str | None) -> tuple[Record, str | None]:
    """The run that `text` names, or a subtask with its run."""
    try:
        return Record.find(store, text), None
    except Refusal as refusal:
        if text is None or refusal.code != "not_found" or text.startswith(PERSONS_RUN):
            raise
    return find_subtask(store, text)
