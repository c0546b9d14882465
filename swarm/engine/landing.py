"""Bringing a run's result onto the user's branch."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from hive.errors import Refusal
from hive.git import FETCH_QUIETLY, git, try_git
from hive.github import GitHub
from hive.session import Session
from hive.tool import Result
from hive.tools import notice_landings, why_missing
from swarm.config import load_config
from swarm.engine import fate, pull_request, pushing
from swarm.engine.branch import publish
from swarm.judge.evidence import doubt_about, unverified_because
from swarm.judge.judge import Judge
from swarm.judge.running import Stopped, run_gates
from swarm.model.events import NeedsPerson
from swarm.model.workflow import Land
from swarm.records.record import Record
from swarm.sandbox.unconfined import LANDING_FILE
from swarm.workspace import commits
from swarm.workspace.context import open_context, stand_in_identity
from swarm.workspace.saving import put_away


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
        _leave_merged_pull_request(record, stop)
        pull_request.open_pull_request(record, onto, remote)
        return
    branch = onto or record.run.base_branch or git(record.store.repo.root, "branch", "--show-current")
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
            run.reason = f"{'Not in a pull request' if pr else 'Not landed'}. {refusal}"
            run.is_outdated = not pr and isinstance(refusal, Refusal) and "outdated" in refusal.details
            if not stop.is_set() and not (run.is_of_backlog and run.is_outdated):  # which starts afresh
                record.emit(NeedsPerson(status=run.status, words=run.reason.partition("\n")[0]))


def _leave_merged_pull_request(record: Record, stop: threading.Event) -> None:
    """The next pull request must not show again what the last one has landed."""
    pull = record.run.pull_request
    if pull and pull.state == "merged":
        if pull.pushed == record.run.head:
            raise Refusal("conflict", f"{pull.url} is merged, and the run has nothing more.")
        catch_up_with_base(record, GitHub(record.store.repo.root), pull.pushed, stop)


def catch_up_with_base(record: Record, github: GitHub, landed: str, stop: threading.Event) -> None:
    """Merge in the pull request's target, where the commit `landed` has arrived as a squash or a rebase."""
    assert record.run.pull_request
    repo, onto = record.store.repo, record.run.pull_request.onto
    tip = pushing.fetch(repo, pushing.base_remote(github), onto)
    if tip and not commits.is_ancestor(repo.root, landed, tip) and tip != record.run.base:
        _move_head(record, _merge_once(record, onto, tip, stop, landed), base=tip)


def take_in_pushes(record: Record, github: GitHub, tip: str, stop: threading.Event) -> None:
    """Go on from what others have pushed to the pull request's branch, even if they rebased it."""
    run, repo = record.run, record.store.repo
    assert run.pull_request
    _require_result(record, partial=False, unverified=True)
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
    tip = commits.resolve(store.repo.root, f"refs/heads/{run.base_branch}")
    notice_landings(Session(store))
    if not tip or all(
        why_missing(store, need, tip) or not why_missing(store, need, run.base) for need in needs
    ):
        return
    try:
        head = tip if run.head == run.base else _merge(record, run.base_branch, tip, stop, run.base)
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


def _merge_once(record: Record, branch: str, tip: str, stop: threading.Event, since: str) -> str:
    """A pull request is looked at again and again, and the same merge would fail the same way."""
    pull, tried = record.run.pull_request, f"merge of {record.run.head} and {tip}"
    assert pull
    if tried in pull.answered and pull.stuck:
        raise Refusal("conflict", pull.stuck)
    with record.editing():
        assert record.run.pull_request
        record.run.pull_request.answered.append(tried)
    return _merge(record, branch, tip, stop, since)


def _move_head(record: Record, head: str, *, base: str, pushed: str = "", is_gated: bool = True) -> None:
    before = record.run.head
    with record.editing():
        run = record.run
        run.head, run.base = head, base
        if run.pull_request and pushed:
            run.pull_request.pushed = pushed
        for gate in () if is_gated else run.gates:
            gate.forget()
    publish(record, before)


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
    tip = commits.resolve(root := record.store.repo.root, f"refs/heads/{run.branch}")
    # Its runner left the branch in order, so these are a person's.
    if run.status != "running" and tip and not commits.is_ancestor(root, tip, run.head):
        step = f"Merge it yourself with `git merge {run.branch}`."
        raise Refusal("conflict", f"{run.branch} has later commits, which passed no gate. {step}")
    if (doubt := unverified_because(record)).stops_landing and not unverified:
        step = f"To take it all the same, add --unverified to `swarm orchestrate land {run.id}`."
        raise Refusal("gate_failed", f"The result is unverified: {doubt.reason}. {step}")


def _require_base(record: Record, branch: str) -> None:
    """Landing on a branch that was reset or amended would bring back the commits that it dropped."""
    run, root = record.run, record.store.repo.root
    tip = commits.resolve(root, f"refs/heads/{branch}")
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
        else _merge(record, branch, tip, stop)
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


def _merge(record: Record, branch: str, tip: str, stop: threading.Event | None, since: str = "") -> str:
    """A merge of the moved branch and the run that passes the gates.

    With `since`, the merge is for the run's own branch, and takes only the run's changes after that commit.
    """
    run, root = record.run, record.store.repo.root
    by_hand = f"Nothing was changed. Merge it yourself with `git merge {run.branch}`, and fix that."
    if since:
        by_hand = f"Merge {branch} into {run.branch} yourself, and push that."
    if try_git(root, "merge-base", tip, run.head).returncode:
        step = f"Bring its commits over with `git cherry-pick {run.base[:10]}..{run.branch}`."
        raise Refusal("conflict", f"{branch} and {run.branch} share no history. {step}")
    # Git 2.38 cannot be told a merge base, so the branch's files are put on top of that commit.
    theirs = (
        commits.commit_tree(root, f"{tip}^{{tree}}", [since], "", stand_in_identity(record.repo))
        if since
        else tip
    )
    tree, conflicts = commits.merge_trees(root, theirs, run.head)
    if conflicts:
        raise Refusal(
            "conflict",
            f"{branch} has moved and conflicts in {', '.join(conflicts[:10])}. {by_hand}",
            outdated=True,
        )
    with open_context(record.repo, run.id, load_config(record.repo)) as context:
        message = f"Merge {run.branch}: {run.goal.splitlines()[0][:100]}\n\nCell: {run.epic_id}\n"
        parents = [tip, run.head]
        if since:
            message, parents = f"Merge {branch} into {run.branch}\n", [run.head, tip]
        merged = commits.commit_tree(root, tree, parents, message, context.identity, sign=context.git.sign)
        if stop is None:
            return merged
        # A gate that reports no tests can only be compared by its exit code, so it must stay green.
        must_pass = [
            gate.command
            for gate in run.gates
            if gate.green and (gate.required or (gate.kind == "test" and not gate.passed))
        ]
        must_pass += [task.brief.verify for task in record.with_status("merged") if task.brief.verify]
        gates = [replace(gate, green=None) for gate in run.gates]
        try:
            judge = Judge(context, partial(run_gates, context, stop), tip)
            found = judge.compare(
                tip, merged, gates, must_pass=must_pass, accepted=run.evidence.changed_expectations
            )
            if found.failure or found.changed_expectations:
                said = found.failure or f"These tests no longer hold:\n{found.describe_expectations()}"
                raise Refusal(
                    "gate_failed",
                    f"{branch} has moved, and the merge fails the gates. {by_hand}\n{said[-3000:]}",
                    outdated=True,
                )
            if (doubt := doubt_about(found.gates, run.evidence)).stops_landing:
                raise Refusal(
                    "gate_failed", f"{branch} has moved, and on the merge {doubt.reason}. {by_hand}"
                )
        finally:
            put_away(context, {task.workspace for task in record.tasks.values()})
    return merged
