"""Giving a worker the current content of the files that it has just reserved, in the runner's server."""

import time
from contextlib import closing

from hive.errors import EXPECTED, as_refusal
from hive.repo import Repo
from hive.store import Store
from hive.words import some
from mail.paths import Paths
from swarm.config import load_config
from swarm.judge.screening import MAX_NAMED, among
from swarm.model import stack
from swarm.model.task import Task
from swarm.records.lookup import run_ids
from swarm.records.record import Record
from swarm.workspace.commits import changed_files, readable
from swarm.workspace.context import open_context
from swarm.workspace.refreshing import move_onto
from swarm.workspace.workspace import Workspace

STACKING_SECONDS = 10


def refresh_for(repo: Repo, worker: str, granted: list[str]) -> str:
    """If finished work has changed a granted file, update the worker's workspace. Returns what to tell it."""
    run_id = worker.partition(".")[0]
    with closing(Store(repo)) as store:
        if run_id not in run_ids(store):
            return ""
        record = Record(store, run_id)
        run, paths = record.run, Paths(record.repo)
        task = next((task for task in record.with_status("running") if task.last.worker == worker), None)
        if task is None or task.workspace is None or run.cluster or record.spares_of(task):
            return ""
        finished = record.with_status("merging", "merged")
        if not (authors := {each.id for each in finished if among(paths, granted, each.work.changed)}):
            return ""  # Most calls end here, without running git.
        with open_context(record.repo, run.id, load_config(record.repo)) as context:
            workspace = Workspace(context, task.workspace)
            with workspace.locked():
                if workspace.notes.get("turn") != task.last.number:
                    return ""
                if (under := _changes_to_build_on(record, task.id, authors)) is None:
                    return ""
                tip = stack.tip_of(record, under)
                changed = list(changed_files(repo.root, workspace.base, tip))
                if not (stale := among(paths, granted, changed)):
                    return ""
                with record.editing():
                    stack.start_on(record, record.attempt(task.last.number), under)
                try:
                    conflicts = move_onto(workspace, tip, task.last.number)
                except EXPECTED as error:
                    why = readable(as_refusal(error).message)
                    return f"Your copy of {_listed(stale)} is out of date. {why} Mend that and reserve again."
    said = (
        f"Your folder now has the work that finished since you began, in {_listed([*stale, *changed])}. Your "
        "own edits are kept. Read these again before you edit them, and install packages for a manifest."
    )
    return f"{said} Resolve the conflicts in {_listed(conflicts)}." if conflicts else said


def _changes_to_build_on(record: Record, cell: str, authors: set[str]) -> list[Task] | None:
    """Those in the stack that the worker needs. None if work that it has started on is being corrected."""
    patience = time.monotonic() + STACKING_SECONDS
    record.reload()  # A call that held the lock first may have moved it to a later commit.
    # A file is free as soon as its last worker ends, a moment before that one's change is stacked.
    while any(each.id in authors for each in stack.next_to_stack(record)) and time.monotonic() < patience:
        time.sleep(0.02)
        record.reload()
    needed = {each.id for each in stack.built_on(record, record.tasks[cell]) if each.status != "merged"}
    under = stack.with_support(record, stack.stacked(record), needed | authors)
    return under if needed <= {each.id for each in under} else None


def _listed(paths: list[str]) -> str:
    return readable(some(list(dict.fromkeys(paths)), MAX_NAMED))
