"""Whether a run has a runner. The operating system frees the lock when its holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from hive.errors import Refusal
from hive.locks import try_lock
from swarm.model.lifecycle import RunStatus
from swarm.records.record import Record
from swarm.workspace.places import log_folder

STARTING_SECONDS = 20  # for a runner to start and take its lock


@contextmanager
def sole_runner(record: Record, wait_seconds: float | None = None) -> Iterator[None]:
    if wait_seconds is None:  # the runner of a run that has ended may still be giving back its workspaces
        wait_seconds = 2 if record.run.status == "running" else 120
    run = record.run.id
    with try_lock(log_folder(record.store.repo, run) / "runner.lock", wait_seconds) as held:
        if not held:
            step = f"Follow it with `swarm orchestrate watch {run}`, or stop it with `cancel`."
            raise Refusal("conflict", f"Run {run} is running. {step}")
        yield


def has_runner(record: Record) -> bool:
    try:
        with sole_runner(record, wait_seconds=0.015):  # another caller may be looking too
            return False
    except Refusal:
        return True


def true_status(record: Record) -> RunStatus:
    """The stored status, unless that says "running" of a run whose runner died."""
    if record.run.status != "running" or record.run.hosted or has_runner(record):
        return record.run.status
    record.reload()  # it may have ended just now
    starting = record.store.now() - record.run.launched < STARTING_SECONDS
    return "interrupted" if record.run.status == "running" and not starting else record.run.status
