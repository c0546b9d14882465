"""Bringing a run's result onto the user's branch."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from hive.errors import Refusal
from hive.git import git, try_git
from hive.session import Session
from hive.tools import notice_landings
from swarm.config import load_config
from swarm.engine.branch import publish
from swarm.engine.fate import mark_landed
from swarm.engine.pull_request import open_pull_request
from swarm.judge.evidence import doubt_about, unverified_because
from swarm.judge.judge import Judge
from swarm.judge.running import Stopped, run_gates
from swarm.model.workflow import Land
from swarm.records.record import Record
from swarm.workspace import commits
from swarm.workspace.context import open_context
from swarm.workspace.saving import put_away


def land(
    record: Record,
    stop: threading.Event,
    *,
    onto: str | None = None,
    remote: str | None = None,
    partial: bool = False,
    unverified: bool = False,
) -> None:
    """With a `remote`, open a pull request instead. The caller holds the run's lock."""
    _require_result(record, partial)
    if (doubt := unverified_because(record)).stops_landing and not unverified:
        step = f"To take it all the same, run `swarm orchestrate land {record.run.id} --unverified`."
        raise Refusal("gate_failed", f"The result is unverified: {doubt.reason}. {step}")
    publish(record, None)
    branch = onto or record.run.base_branch or git(record.store.repo.root, "branch", "--show-current")
    if not branch:
        raise Refusal("invalid", "The run started on a detached HEAD. Name the branch with --onto.")
    if remote:
        open_pull_request(record, branch, remote)
        return
    with FileLock(record.store.repo.state_dir / "landing.lock"):  # several runs may end at once
        if not onto:
            _require_base(record, branch)
        mark_landed(record, branch, _land(record, branch, None if unverified else stop))


def land_when_done(record: Record, stop: threading.Event) -> None:
    """The last step of a workflow that lands. If that is refused, the run's reason says why."""
    run = record.run
    if run.status == "completed" and run.workflow.find(Land) and not run.landed and run.head != run.base:
        try:
            land(record, stop)
        except (Refusal, Stopped) as refusal:
            with record.editing():
                record.run.reason = f"Not landed. {refusal}"
    notice_landings(Session(record.store))  # so that it has seen the branch, and can tell if that is deleted


def _require_result(record: Record, partial: bool) -> None:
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
    if checkout is None:
        # Unlike update-ref, this refuses a branch that is being rebased.
        quietly = ("-q", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        if (done := try_git(root, "fetch", *quietly, ".", f"{result}:{ref}")).returncode:
            step = f"Finish any rebase of it, then run `swarm orchestrate land {run.id}`."
            raise Refusal("conflict", f"{branch} cannot be moved now. {step} {done.stderr.strip()}".strip())
        return result
    # A fast-forward either leaves every uncommitted and ignored file as it is, or does nothing.
    done = try_git(checkout, "merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore", result)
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


def _merge(record: Record, branch: str, tip: str, stop: threading.Event | None) -> str:
    """A merge of the moved branch and the run that passes the gates."""
    run, root = record.run, record.store.repo.root
    by_hand = f"Nothing was changed. Merge it yourself with `git merge {run.branch}`, and fix that."
    if try_git(root, "merge-base", tip, run.head).returncode:
        step = f"Bring its commits over with `git cherry-pick {run.base[:10]}..{run.branch}`."
        raise Refusal("conflict", f"{branch} and {run.branch} share no history. {step}")
    tree, conflicts = commits.merge_trees(root, tip, run.head)
    if conflicts:
        raise Refusal(
            "conflict", f"{branch} has moved and conflicts in {', '.join(conflicts[:10])}. {by_hand}"
        )
    with open_context(record.repo, run.id, load_config(record.repo)) as context:
        message = f"Merge {run.branch}: {run.goal.splitlines()[0][:100]}\n\nCell: {run.epic_id}\n"
        merged = commits.commit_tree(
            root, tree, [tip, run.head], message, context.identity, sign=context.git.sign
        )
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
                )
            if (doubt := doubt_about(found.gates, run.evidence)).stops_landing:
                raise Refusal(
                    "gate_failed", f"{branch} has moved, and on the merge {doubt.reason}. {by_hand}"
                )
        finally:
            put_away(context, {task.workspace for task in record.tasks.values()})
    return merged
