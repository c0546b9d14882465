"""Second attempts beside slow ones. The first that passes is taken. These rules do no I/O."""

from statistics import median

from swarm.engine.scheduler import weights
from swarm.model.attempt import Attempt
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.planning import graph
from swarm.planning.graph import needs_of

SLOW_FACTOR = 2  # times as long as expected
MIN_SLOW_SECONDS = 2


def slowest(state: RunState) -> Task | None:
    """The subtask that is worth a second attempt: it is late, and no longer path than its own is running."""
    if not state.run.workflow.build.second_attempts:
        return None
    running, has_had_one = (
        state.with_status("running"),
        {each.task for each in state.attempts if each.is_second},
    )
    late = [
        task for task in running if task.last.agent and task.id not in has_had_one and _is_late(state, task)
    ]
    if not late:
        return None
    subtasks = list(state.subtasks.values())
    paths = dict(
        zip(state.subtasks, graph.remaining_paths(needs_of(subtasks), weights(subtasks)), strict=True)
    )
    return next((task for task in late if paths[task.id] == max(paths[each.id] for each in running)), None)


def spare_ended(state: RunState, spare: Attempt, *, has_delivered: bool) -> None:
    """With finished work it takes over from an attempt that has none yet, or else waits behind that one."""
    if not has_delivered:
        state.end(spare, "outrun")
    elif state.tasks[spare.task].status == "running":
        state.promote(spare)


def settle(state: RunState) -> None:
    """A spare goes on until its task's own change has merged, and takes over if that is rejected."""
    for spare in [each for each in state.attempts if each.is_spare and not each.ending]:
        task = state.tasks[spare.task]
        if task.status in ("pending", "failed") and task.last.has_failed:
            if task.status == "failed":  # it is paid for already, so it gets its chance
                state.move(task, "pending")
            state.promote(spare)
        elif task.status not in ("running", "merging") or state.run.stopping:
            state.end(spare, "outrun")


def _is_late(state: RunState, task: Task) -> bool:
    """Going by earlier runs, or else by this run's finished work of the same complexity."""
    paces = [
        (each.last.ended - each.last.started) / each.brief.complexity
        for each in state.with_status("merging", "merged")
        if each.attempts and each.last.agent and each.last.ended
    ]
    expected = task.brief.expected_seconds or (median(paces) * task.brief.complexity if paces else None)
    return bool(expected and state.now() - task.last.started > max(SLOW_FACTOR * expected, MIN_SLOW_SECONDS))
