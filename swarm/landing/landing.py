"""Bringing a run's result onto the user's branch."""

import threading
from pathlib import Path

from filelock import FileLock

from hive.errors import Refusal
from hive.git import FETCH_QUIETLY, git, try_git
from hive.tool import Result
from swarm.judge.evidence import unverified_because
from swarm.judge.running import Stopped
from swarm.landing import fate, pull_request
from swarm.landing.branch import publish
from swarm.landing.catching_up import leave_merged_pull_request, refuse_later_commits
from swarm.landing.gated_merge import gated_merge
from swarm.model.events import NeedsPerson
from swarm.model.workflow import Land
from swarm.records.record import Record
from swarm.sandbox.unconfined import LANDING_FILE
from swarm.workspace import commits


def land(
    record: Record,
    stop: threading.Event,
    *,
    onto: str | None = None,
    pr: bool = False,
    remote: str | None = None,
    partial: bool = False,
    unverified: bool = False,
) -> None:
    """With `pr`, open or update a pull request instead. The caller holds the run's lock."""
    _require_result(record, partial, unverified)
    publish(record, None)
    if pr:
        _hand_over(record, None if unverified else stop, onto, remote)
        return
    branch = onto or record.run.base_branch or commits.current_branch(record.store.repo.root)
    if not branch:
        raise Refusal("invalid", "The run started on a detached HEAD. Name the branch with --onto.")
    with FileLock(record.store.repo.state_dir / "landing.lock"):  # several runs may end at once
        if not onto:
            _require_base(record, branch)
        fate.mark_landed(record, branch, _land(record, branch, None if unverified else stop))


def preview(
    record: Record, *, onto: str | None, remote: str | None, partial: bool, unverified: bool
) -> Result:
    _require_result(record, partial, unverified)
    return pull_request.preview(record, onto, remote)


def land_when_done(record: Record, stop: threading.Event) -> None:
    """The last step of a workflow that lands, and of a pull request's revision.

    If that is refused, the run's reason says why.
    """
    # This also shows the hive the run's branch, so that it can tell when that is deleted.
    fate.notice(record, online=record.run.status == "completed")
    run, step = record.run, record.run.workflow.find(Land)
    pr = bool(run.pull_request or (step and step.pr))
    if run.status != "completed" or run.landed or run.given_up or run.head == run.base or not (step or pr):
        return
    try:
        land(record, stop, pr=pr)
    except (Refusal, Stopped) as refusal:
        with record.editing():
            run = record.run
            if run.given_up or run.landed:  # a person has settled it meanwhile
                return
            run.reason = f"{'Not in a pull request' if pr else 'Not landed'}. {refusal}"
            is_outdated = isinstance(refusal, Refusal) and "outdated" in refusal.details
            run.is_outdated = is_outdated and not run.pull_request
            if not stop.is_set() and not (run.is_of_backlog and run.is_outdated):  # which starts afresh
                record.emit(NeedsPerson(status=run.status, words=run.reason.partition("\n")[0]))


def _hand_over(record: Record, stop: threading.Event | None, onto: str | None, remote: str | None) -> None:
    """A person may merge or close the open pull request at any moment. Closing it turns the work down."""
    if pull := record.run.open_pull_request:
        if pull_request.open_pull_request(record, stop, onto, remote):
            return
        if record.run.given_up:
            step = f"To open another, run `swarm orchestrate land {record.run.id} --pr`."
            raise Refusal("conflict", f"{pull.url} has just been closed. {step}")
    leave_merged_pull_request(record, stop)
    pull_request.open_pull_request(record, stop, onto, remote)


def _require_result(record: Record, partial: bool, unverified: bool) -> None:
    run = record.run
    if run.hosted:
        raise Refusal(
            "invalid", f"Run {run.id} worked in your checkout, so there is nothing to land. Commit it."
        )
    if run.status != "completed" and not partial:
        step = f"Finish it with `swarm orchestrate resume {run.id}`, or land what has merged with --partial."
        raise Refusal("not_ready", f"Run {run.id} has not completed. {step}")
    if run.head == run.base:
        raise Refusal(
            "not_ready", f"Run {run.id} has merged nothing. See `swarm orchestrate status {run.id}`."
        )
    refuse_later_commits(record)
    if (doubt := unverified_because(record)).stops_landing and not unverified:
        step = f"To take it all the same, add --unverified to `swarm orchestrate land {run.id}`."
        raise Refusal("gate_failed", f"The result is unverified: {doubt.reason}. {step}")


def _require_base(record: Record, branch: str) -> None:
    """Landing on a branch that was reset or amended would bring back the commits that it dropped."""
    run, root = record.run, record.store.repo.root
    tip = commits.branch_tip(root, branch)
    if tip and not commits.is_ancestor(root, run.base, tip):
        said = f"{branch} does not hold {run.base[:10]}, which the run started from."
        step = f"Bring over only the run's commits with `git cherry-pick {run.base[:10]}..{run.branch}`."
        raise Refusal("conflict", f"{said} {step}")


def _land(record: Record, branch: str, stop: threading.Event | None) -> str:
    """Returns the commit that brings the result in. With no `stop`, a merge is not judged."""
    run, root = record.run, record.store.repo.root
    ref = f"refs/heads/{branch}"
    tip, checkout = commits.resolve(root, ref), _checkout_of(root, ref)
    if tip is None and checkout is None:
        raise Refusal("not_found", f"There is no branch {branch}. Name another with --onto.")
    if tip and commits.is_ancestor(root, run.head, tip):
        return run.head
    result = (
        run.head
        if tip is None or commits.is_ancestor(root, tip, run.head)
        else gated_merge(record, branch, tip, stop)
    )
    noted = record.repo.state_dir / f"{LANDING_FILE}.new"  # for runs that watch the branches
    noted.write_text(result)
    noted.replace(noted.with_name(LANDING_FILE))
    if checkout is None:
        # Unlike update-ref, this refuses a branch that is being rebased.
        if (done := try_git(root, "fetch", *FETCH_QUIETLY, ".", f"{result}:{ref}")).returncode:
            step = f"Finish any rebase of it, then run `swarm orchestrate land {run.id}`."
            raise Refusal("conflict", f"{branch} cannot be moved now. {step} {done.stderr.strip()}".strip())
        return result
    # A fast-forward either leaves every uncommitted and ignored file as it is, or does nothing.
    safely = ("--ff-only", "--no-autostash", "--no-overwrite-ignore")
    done = try_git(checkout, "merge", "-q", *safely, result, detached=True)  # a kill would leave half of it
    if done.returncode:
        step = f"Nothing was changed. Commit or stash them, then run `swarm orchestrate land {run.id}`."
        files = [line.strip() for line in done.stderr.splitlines() if line.startswith("\t")]
        said = f"Landing would overwrite uncommitted files: {', '.join(files[:10])}. {step}"
        raise Refusal("conflict", said if files else f"{' '.join(done.stderr.split())} Try again.")
    return result


def _checkout_of(root: Path, ref: str) -> Path | None:
    if try_git(root, "symbolic-ref", "-q", "HEAD").stdout.strip() == ref:
        return root  # the list names the git folder instead, if that is kept elsewhere
    for entry in git(root, "worktree", "list", "--porcelain", "-z").split("\0\0"):
        lines = entry.split("\0")
        if f"branch {ref}" in lines:
            return Path(lines[0].removeprefix("worktree "))
    return None
