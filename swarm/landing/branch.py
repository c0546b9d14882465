"""The run's branch, which shows its head to the person. The stored head is the truth."""

from hive.git import git, try_git
from swarm.records.record import Record
from swarm.workspace.commits import branch_tip, is_ancestor, resolve, saved_ref


def publish(record: Record, expected: str | None) -> None:
    """Point the run's branch at its last gated commit. Something else may have moved it meanwhile."""
    run, root = record.run, record.store.repo.root
    ref = f"refs/heads/{run.branch}"
    if run.hosted or not run.is_listed or not run.epic_id:
        return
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


def keep_head(record: Record) -> None:
    """A run of subagents has no branch, so a saved ref keeps git from pruning its head."""
    git(record.repo.root, "update-ref", saved_ref(record.run.id, "run", "head"), record.run.head)


def catch_up(record: Record) -> None:
    """Move a completed run's branch if it was left behind. Later commits on it are a person's, and stay."""
    if not has_later_commits(record):
        publish(record, branch_tip(record.store.repo.root, record.run.branch))


def has_later_commits(record: Record) -> bool:
    """Whether the run's branch has commits that its head lacks."""
    root, run = record.store.repo.root, record.run
    tip = branch_tip(root, run.branch)
    return tip is not None and not is_ancestor(root, tip, run.head)


def _is_checked_out(record: Record) -> bool:
    ref = f"refs/heads/{record.run.branch}"
    return bool(git(record.store.repo.root, "for-each-ref", "--format=%(worktreepath)", ref))
