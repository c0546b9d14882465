"""Merging a run's result with a branch that has moved, away from any checkout."""

import threading
from dataclasses import replace
from functools import partial

from hive.errors import Refusal
from hive.git import try_git
from swarm.config import load_config
from swarm.judge.evidence import doubt_about
from swarm.judge.judge import Judge
from swarm.judge.running import run_gates
from swarm.records.record import Record
from swarm.workspace import commits
from swarm.workspace.context import open_context
from swarm.workspace.saving import put_away


def gated_merge(record: Record, branch: str, tip: str, stop: threading.Event | None, since: str = "") -> str:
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
    theirs = commits.with_parent(root, tip, since) if since else tip
    tree, conflicts = commits.merge_trees(root, theirs, run.head)
    if conflicts:
        raise Refusal(
            "conflict",
            f"{branch} has moved and conflicts in {', '.join(list(conflicts)[:10])}. {by_hand}",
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
            put_away(context, record.workspaces)
    return merged
