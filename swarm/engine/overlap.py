"""Planning while the gates run on the base, and reviewing while they judge the last changes. No I/O."""

from copy import copy
from dataclasses import replace
from itertools import takewhile

from swarm.judge.footprint import are_quick
from swarm.model import lifecycle, stack
from swarm.model.lifecycle import SETTLED
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.model.workflow import Prove
from swarm.workflows import steps
from swarm.workflows.decisions import End


class _OnceMerged(RunState):
    """A copy of a run as it will be if its whole stack passes."""

    def __init__(self, state: RunState, stacked: list[Task]) -> None:
        tip = stack.tip_of(state, stacked)
        self.run = replace(state.run, head=tip, proved=tip)
        self.tasks = state.tasks | {task.id: copy(task) for task in stacked}
        for task in stacked:
            lifecycle.move(self.tasks[task.id], "merged", lifecycle.TASK_MOVES)
        self.attempts, self.now = state.attempts, state.now


def begin_early(state: RunState) -> None:
    """The steps before the first subtask, and an answer that needs none, do not wait for the base's gates."""
    run, tasks = state.run, state.tasks.values()
    if not any(gate.is_untried for gate in run.gates) or state.subtasks:
        return
    # A gate that has to end green may turn out red, and then it decides what comes next.
    may_matter = any(gate.required for gate in run.gates)
    is_first = not tasks and not isinstance(run.workflow.steps[0], Prove)
    if any(task.status not in SETTLED for task in tasks) or (may_matter and not is_first):
        return
    match steps.decide(state):
        case End("completed") if run.answer:
            state.stop("completed")
        case list(new) if all(task.kind != "change" and not task.checks for task in new):
            for task in new:
                state.add(task)


def read_early(state: RunState) -> None:
    """If only the gates stand between the run and its readers, add those now."""
    stacked, run = stack.stacked(state), state.run
    left = [task for task in state.tasks.values() if task.status not in SETTLED and task.batch <= run.batch]
    # Quick gates are waited for, since a rejection would waste a model's turn.
    if not stacked or len(left) > len(stacked) or are_quick(run.gates):
        return
    decision = steps.decide(_OnceMerged(state, stacked))
    readers = decision if isinstance(decision, list) and all(task.checks for task in decision) else []
    place = stacked[-1].last.position
    assert place
    if readers and (former := _former_readers(state, stacked, place.tree)):
        # The change has come back as it was. A finished reading stands, and no other is begun in vain.
        is_same = list(map(_assignment, former)) == list(map(_assignment, readers))
        if is_same and all(task.status == "done" for task in former):
            for task in former:
                assert task.reads
                task.reads.at, task.reads.is_early, task.reads.is_outdated = place.commit, True, False
        return
    for task in readers:
        assert task.reads
        task.reads.is_early, task.reads.tree = True, place.tree
        state.add(task)


def _former_readers(state: RunState, stacked: list[Task], tree: str) -> list[Task]:
    """Those of these very files. After a person's guidance, there is something new to read them for."""
    if not tree or any(task.guidance for task in stacked):
        return []
    ids = {task.id for task in stacked}
    later = list(takewhile(lambda task: task.id not in ids, reversed(state.tasks.values())))[::-1]
    return [task for task in later if task.reads and task.reads.is_outdated and task.reads.tree == tree]


def _assignment(reader: Task) -> object:
    return reader.reads and reader.reads.since, reader.checks, reader.criteria


def settle(state: RunState) -> None:
    """An early reading stands once its commit has merged, and is dropped if that leaves the stack."""
    for task in state.tasks.values():
        if not (task.reads and task.reads.is_early):
            continue
        if any(attempt.merged_as == task.reads.at for attempt in state.attempts):
            task.reads.is_early = False
        elif task.reads.at not in map(stack.commit_of, stack.stacked(state)):
            task.reads.is_early, task.reads.is_outdated = False, True
            if task.status not in SETTLED:
                state.skip(task)


def awaits_last_gates(state: RunState) -> bool:
    """Whether only readers are at work, on a head whose list of gates has not been completed."""
    left = [task for task in state.tasks.values() if task.status not in SETTLED]
    is_unproved = state.run.head not in (state.run.proved, state.run.base)
    return is_unproved and bool(left) and all(task.checks for task in left)
