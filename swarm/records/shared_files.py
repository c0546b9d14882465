"""Which files a run's subtasks share, for the code that has only a cell or a worker's name."""

from hive.store import Store
from swarm.records.lookup import run_ids
from swarm.records.record import Record


def shared_by(store: Store, cell: str) -> list[str]:
    """A cell's own `files` are those that it reserves, so its run keeps the rest."""
    record = Record.of_cell(store, cell)
    task = record.tasks.get(cell) if record else None
    return task.brief.shared if task else []


def sharing(store: Store, worker: str) -> tuple[list[str], list[str]]:
    """The paths that a runner's worker may add to, and the names whose holds do not keep it out of them."""
    if (run := worker.partition(".")[0]) not in run_ids(store):
        return [], []
    record = Record(store, run)
    own = [task for task in record.with_status("running") if task.last.worker == worker]
    return [path for task in own for path in task.brief.shared], sorted(names_in(record))


def names_in(record: Record) -> set[str]:
    """The names under which a run and its workers reserve files."""
    return {record.session.name, *(attempt.worker for attempt in record.attempts)}
