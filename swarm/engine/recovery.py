"""Taking a run over from a runner that stopped, however it stopped."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hive.errors import EXPECTED, as_refusal
from mail.tools import retire
from swarm.model import stack
from swarm.model.events import NeedsPerson
from swarm.processes import reap
from swarm.records.record import Record
from swarm.workspace.commits import resolve
from swarm.workspace.context import RunContext
from swarm.workspace.linked_worktrees import move_into_workspaces
from swarm.workspace.saving import save
from swarm.workspace.workspace import Workspace


def take_over(record: Record, context: RunContext) -> None:
    """Leave the run as if its last runner had stopped in good order. The caller holds the run's lock."""
    if record.attempts or context.pool.leased(context.run):
        reap(context.run)
    move_into_workspaces(context)
    with suppress(FileNotFoundError, NotADirectoryError):  # with reftable, refs/heads is a file
        (context.common_dir / "refs" / "heads" / f"{record.run.branch}.lock").unlink()
    working = [attempt for attempt in record.attempts if attempt.ended is None]
    saved = {
        attempt.number: save(Workspace(context, attempt.workspace), f"{attempt.number}-left")
        for attempt in working
        if attempt.workspace
    }
    # No ref keeps the commits of the stack, so git may have pruned them during a long stop.
    is_pruned = not resolve(context.root, stack.tip_of(record, stack.stacked(record)))
    with record.editing():
        record.clear_suspects()
        if is_pruned:
            for task in record.with_status("merging"):
                task.last.position = None
        for attempt in (record.attempt(each.number) for each in working):
            if found := saved.get(attempt.number):
                attempt.work.saved, attempt.work.commit = found.ref, found.commit
            if not record.run.hosted:  # it ended with its runner, which may have been days ago
                attempt.ended = max(record.run.last_seen, attempt.started)
            if attempt.ending is None:
                record.put_back(attempt, "cancelled")
            if attempt.is_spare:  # its task may have moved on, and so frees nothing
                retire(record.store, attempt.worker)


@contextmanager
def noting_failure(record: Record) -> Iterator[None]:
    """Keep the reason for `status`, since a runner in the background has nobody to tell."""
    try:
        yield
    except EXPECTED as error:
        with suppress(*EXPECTED), record.editing():
            record.run.launched, record.run.reason = 0, as_refusal(error).message
            said = f"The runner of {record.run.id} stopped. {record.run.reason}"
            record.emit(NeedsPerson(status="interrupted", words=said))
        raise
