"""Bringing other people's commits into a stopped run."""

import threading

from hive.errors import Refusal
from hive.git import try_git
from hive.github import GitHub
from hive.session import Session
from hive.tools import notice_landings, why_missing
from swarm.landing import fate, pushing
from swarm.landing.branch import has_later_commits, publish
from swarm.landing.gated_merge import gated_merge
from swarm.records.record import Record
from swarm.workspace import commits


def refuse_later_commits(record: Record) -> None:
    run = record.run
    # Its runner left the branch in order, so these are a person's.
    if run.status != "running" and has_later_commits(record):
        step = f"Merge it yourself with `git merge {run.branch}`."
        raise Refusal("conflict", f"{run.branch} has later commits, which passed no gate. {step}")


def leave_merged_pull_request(record: Record, stop: threading.Event | None) -> None:
    """The next pull request must not show again what the last one has landed."""
    run, repo, pull = record.run, record.store.repo, record.run.pull_request
    if pull is None or pull.state != "merged":
        return
    if fate.is_all_pushed(record):
        raise Refusal("conflict", f"{pull.url} is merged, and the run has nothing more.")
    tip = pushing.fetch(repo, pull.remote, run.branch)
    # The next push must hold any commit that a person has added to the branch.
    if tip and not commits.is_ancestor(repo.root, tip, run.head):
        head = _merge_once(record, f"{pull.remote}/{run.branch}", tip, stop, pull.pushed)
        _move_head(record, head, base=run.base, is_gated=stop is not None)
    catch_up_with_base(record, GitHub(repo.root), pull.onto, pull.pushed, stop)


def catch_up_with_base(
    record: Record, github: GitHub, onto: str, landed: str, stop: threading.Event | None
) -> None:
    """Merge in the pull request's target, where the commit `landed` has arrived as a squash or a rebase.

    With no `stop`, the merge is not judged.
    """
    repo = record.store.repo
    tip = pushing.fetch(repo, pushing.base_remote(github), onto)
    if tip and not commits.is_ancestor(repo.root, landed, tip) and tip != record.run.base:
        _move_head(record, _merge_once(record, onto, tip, stop, landed), base=tip, is_gated=stop is not None)


def take_in_pushes(record: Record, github: GitHub, tip: str, stop: threading.Event) -> None:
    """Go on from what others have pushed to the pull request's branch, even if they rebased it."""
    run, repo = record.run, record.store.repo
    assert run.pull_request
    refuse_later_commits(record)
    pushed, head, base = run.pull_request.pushed, tip, run.base
    if commits.is_ancestor(repo.root, tip, run.head):
        head = run.head
    elif pushed != run.head and not commits.is_ancestor(repo.root, run.head, tip):
        head = _merge_once(record, f"{run.pull_request.remote}/{run.branch}", tip, stop, pushed)
    target = pushing.fetch(repo, pushing.base_remote(github), run.pull_request.onto)
    if target and (common := try_git(repo.root, "merge-base", target, head).stdout.strip()):
        is_stacked = commits.is_ancestor(repo.root, base, head) and commits.is_ancestor(
            repo.root, common, base
        )
        base = base if is_stacked else common
    _move_head(record, head, base=base, pushed=tip, is_gated=head != tip or head == run.head)


def take_in_prerequisites(record: Record, stop: threading.Event) -> None:
    """Bring a stopped run up to its branch, if that has gained the code which a subtask waits for."""
    run, store = record.run, record.store
    needs = {need for task in record.with_status("pending") for need in task.outside_needs}
    if run.hosted or not run.base_branch or not needs:
        return
    tip = commits.branch_tip(store.repo.root, run.base_branch)
    notice_landings(Session(store))
    if not tip or all(
        why_missing(store, need, tip) or not why_missing(store, need, run.base) for need in needs
    ):
        return
    try:
        head = tip if run.head == run.base else gated_merge(record, run.base_branch, tip, stop, run.base)
    except Refusal:
        step = "Cancel it, land what has merged with --partial, and start a new run for the rest."
        with record.editing():
            record.warn(f"The run cannot take in {run.base_branch}, which has what it waits for. {step}")
        return
    with record.editing():
        if record.run.batch_base == record.run.base:  # or its reviewers would read the branch's changes too
            record.run.batch_base = tip
        record.tell(f"It goes on from {run.base_branch} at {tip[:10]}, which has what it waited for.")
    _move_head(record, head, base=tip, is_gated=False)


def _merge_once(record: Record, branch: str, tip: str, stop: threading.Event | None, since: str) -> str:
    """A pull request is looked at again and again, and the same merge would fail the same way."""
    pull, tried = record.run.pull_request, f"merge of {record.run.head} and {tip}"
    if pull and tried in pull.answered and pull.stuck:
        raise Refusal("conflict", pull.stuck)
    with record.editing():
        if record.run.pull_request:
            record.run.pull_request.answered.append(tried)
    return gated_merge(record, branch, tip, stop, since)


def _move_head(record: Record, head: str, *, base: str, pushed: str = "", is_gated: bool = True) -> None:
    before = record.run.head
    with record.editing():
        run = record.run
        run.head, run.base = head, base
        if run.pull_request and pushed:
            run.pull_request.pushed = pushed
        if not is_gated:
            run.forget_gates()
    publish(record, before)
