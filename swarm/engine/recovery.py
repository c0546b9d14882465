"""Taking a run over from a runner that stopped, however it stopped, and putting it away at the end."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from hive.errors import EXPECTED, as_refusal
from hive.git import git, try_git
from mail.tools import retire
from swarm.config import Config
from swarm.engine.moves import put_back
from swarm.judge.evidence import why_unfit
from swarm.judge.gates import project_gates
from swarm.processes import reap
from swarm.runs import cells
from swarm.runs.record import Record
from swarm.runs.state import RunStatus
from swarm.workspace.commits import is_ancestor, resolve
from swarm.workspace.linked_worktrees import move_into_workspaces
from swarm.workspace.saving import save, saved_ref
from swarm.workspace.site import Site
from swarm.workspace.workspace import Workspace


def take_over(record: Record, site: Site) -> None:
    """Leave the run as if its last runner had stopped in good order. The caller holds the run's lock."""
    if record.turns or site.pool.leased(site.run):
        reap(site.run)
    move_into_workspaces(site)
    with suppress(FileNotFoundError, NotADirectoryError):  # with reftable, refs/heads is a file
        (site.common_dir / "refs" / "heads" / f"{record.run.branch}.lock").unlink()
    saved = {
        subtask.id: save(Workspace(site, subtask.worktree), f"{record.turns_of(subtask.id)[-1].number}-left")
        for subtask in record.with_status("running")
        if subtask.worktree
    }
    with record.editing():
        for subtask in record.with_status("running"):
            if found := saved[subtask.id]:
                subtask.saved, subtask.commit = found.ref, found.commit
            put_back(record, subtask, "cancelled")
        for inquiry in record.run.inquiries:
            inquiry.running, inquiry.faults = False, 0
        for turn in record.turns:
            if turn.ended is None:
                turn.ended, turn.ending = record.store.now(), "cancelled"


@contextmanager
def noting_failure(record: Record) -> Iterator[None]:
    """Keep the reason for `status`, since a runner in the background has nobody to tell."""
    try:
        yield
    except EXPECTED as error:
        with suppress(*EXPECTED), record.editing():
            record.run.launched, record.run.reason = 0, as_refusal(error).message
        raise


def publish(record: Record, expected: str | None) -> None:
    """Point the run's branch at its last gated commit. Something else may have moved it meanwhile."""
    run, root = record.run, record.store.repo.root
    ref = f"refs/heads/{run.branch}"
    if _is_checked_out(record):  # moving it would show there as staged edits that undo the run's work
        if resolve(root, ref) != run.head:
            step = f"Switch to another branch, and `swarm orchestrate resume {run.id}` brings it up to date."
            with record.editing():
                record.warn(f"{run.branch} was not moved while you had it checked out. {step}")
        return
    if expected and try_git(root, "update-ref", "--no-deref", ref, run.head, expected).returncode == 0:
        return
    found = resolve(root, ref)
    if found and not is_ancestor(root, found, run.head):
        kept = saved_ref(run.id, "branch", found[:10])
        git(root, "update-ref", kept, found)
        with record.editing():
            record.warn(
                f"Something moved {run.branch} to a commit that passed no gate. That is kept as {kept}."
            )
    git(root, "update-ref", "--no-deref", ref, record.run.head)


def catch_up(record: Record) -> None:
    """Move a completed run's branch if it was left behind. Later commits on it are a person's, and stay."""
    root, run = record.store.repo.root, record.run
    tip = resolve(root, f"refs/heads/{run.branch}")
    if tip is None or is_ancestor(root, tip, run.head):
        publish(record, tip)


def _is_checked_out(record: Record) -> bool:
    ref = f"refs/heads/{record.run.branch}"
    return bool(git(record.store.repo.root, "for-each-ref", "--format=%(worktreepath)", ref))


def begin(record: Record, config: Config) -> None:
    run = record.run
    run.launched = 0
    if (
        why_unfit(run.gates, plan_is_known=True)
        and config.gates is not None
        and "option" not in {gate.source for gate in run.gates}
    ):
        # The person has answered by naming other checks.
        own = [gate for gate in run.gates if gate.source in ("plan", "verify")]
        run.gates, run.detects_gates = [*project_gates(record.repo, config), *own], False
    for gate in run.gates:
        if not gate.green:  # whatever made it red may have been mended
            gate.green, gate.not_run, gate.unusable = None, "", False
    cells.take_cells(record)


def finish(record: Record, status: RunStatus) -> None:
    """Give the run its final status. Inside a transaction, with no work under way."""
    run = record.run
    run.status, run.stopping, run.ended = status, None, record.store.now()
    if status == "completed" and run.epic_id:
        cells.close_finished(record, run.epic_id, f"Run {run.id} completed on {run.branch}.")
    retire(record.store, run.id)
    if status in ("completed", "failed", "cancelled"):
        cells.give_up_cells(record)
    record.tell(f"Run {run.id}: {status.replace('_', ' ')}.")


def put_away(site: Site, keep: set[int | None]) -> None:
    """Give back the workspaces that no unfinished subtask needs, saving any work in them first."""

    def give_back(workspace: Workspace) -> None:
        save(workspace, f"workspace-{workspace.number}-{int(time.time())}-left")
        workspace.give_back()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(give_back, [each for each in Workspace.all_of(site) if each.number not in keep]))
