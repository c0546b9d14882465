"""A subagent's work in the shared checkout, as the result that any other executor would give."""

from hive.git import git
from swarm.agents import Reply
from swarm.executors.base import AttemptResult
from swarm.executors.delivery import commit_message, inspect_change, leak_problem
from swarm.executors.subagents.snapshot import Snapshot
from swarm.model.attempt import Report, Work
from swarm.model.task import Task
from swarm.workspace import commits
from swarm.workspace.context import RunContext


def result_of(context: RunContext, run: str, task: Task, snapshot: Snapshot, summary: str) -> AttemptResult:
    result = AttemptResult(reply=Reply("finished"), report=Report(summary), outside=snapshot.trespasses)
    if snapshot.leaks:
        result.problem = leak_problem(snapshot.leaks, was_masked=False)
        return result
    message = context.secrets.mask(commit_message(task.id, task.title, summary))
    commit = commits.commit_tree(
        context.root, f"{snapshot.after}^{{tree}}", [snapshot.before], message, context.identity
    )
    result.work = Work(commit, commits.saved_ref(run, task.id, task.last.number), message)
    git(context.root, "update-ref", str(result.work.saved), commit, env=context.identity)
    inspect_change(context, snapshot.before, result, may_be_reviewed=False)
    return result


def is_same_change(context: RunContext, work: Work, snapshot: Snapshot) -> bool:
    """Whether the checkout still has exactly the change that a person was asked about."""
    asked = commits.new_contents(context.root, f"{work.commit}^", str(work.commit))
    return not snapshot.leaks and asked == commits.new_contents(context.root, snapshot.before, snapshot.after)
