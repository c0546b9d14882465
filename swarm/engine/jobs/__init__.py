"""The work of one attempt, whatever its task is, with the rules that its workflow puts on it."""

from collections.abc import Callable
from functools import partial

from swarm.agents import Reply
from swarm.engine import asking
from swarm.engine.jobs import checks, questions, workers
from swarm.engine.jobs.tools import AttemptTools
from swarm.executors.base import Assignment, AttemptResult
from swarm.records.record import Record

__all__ = ["AttemptTools", "work_for"]


def work_for(record: Record, assignment: Assignment, tools: AttemptTools) -> Callable[[], AttemptResult]:
    """Read the record now, and return the slow part, which runs in a thread."""
    task = record.tasks[assignment.task]
    if task.role == "worker":
        return workers.working(record, task, assignment, tools)
    if task.kind == "question":  # a person has answered it, or it would not have started
        return partial(AttemptResult, reply=Reply("finished"))
    if task.job and task.kind == "check":
        return checks.checking(record, task.job, tools)
    if task.job:
        return questions.answering(record, task, task.job, assignment, tools)
    turn = asking.turn_of(task, assignment, tools.attempt)
    return (
        asking.reviewing(record, task, task.reads, turn)
        if task.reads
        else asking.planning(record, task, turn)
    )
