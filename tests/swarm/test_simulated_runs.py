"""What must hold of every run, whatever its agents, its gates and its person do."""

from collections import Counter

import pytest

from swarm.engine.outcomes import ANSWER_TRIES
from swarm.model import events, stack
from swarm.model.lifecycle import RUN_MOVES, SETTLED, TASK_MOVES
from swarm.model.workflow import MakePlan, Prove, Review, Verify
from swarm.workflows.catalog import BASIC
from tests.swarm.simulation import Simulation

SEEDS = 150
RESUMES = 6
MAX_DECLINED_REVIEWS = 2  # after which a person is asked


def check_rounds(state, tasks, attempts):
    """Of the tasks and attempts that were made with no person there."""
    tasks = [task for task in tasks if not (task.reads and task.reads.is_outdated)]
    workflow, made = state.run.workflow, Counter(task.step for task in tasks)
    assert made["gate fix"] <= workflow.find(Prove).rounds
    assert made["replan"] <= (workflow.find(MakePlan) or MakePlan()).replans
    assert made["acceptance fix"] < (workflow.find(Verify) or Verify()).rounds
    for reviews in Counter(task.batch for task in tasks if task.step == "code review").values():
        assert reviews <= workflow.find(Review).rounds + MAX_DECLINED_REVIEWS
    failed = [each for each in attempts if each.has_failed and not stack.is_outdated(state, each)]
    for id, failures in Counter(attempt.task for attempt in failed).items():
        seconds = sum(each.is_second and each.task == id for each in attempts)
        assert failures <= (workflow.attempts + seconds if id in state.subtasks else ANSWER_TRIES)


def check_order(state):
    settled, finished = set(), set()
    for event in state.events:
        if isinstance(event, events.TaskMoved):
            assert event.task not in settled
            needs = set(state.tasks[event.task].needs)
            assert event.status != "merged" or needs <= settled
            assert event.status != "running" or needs <= settled | finished
            finished |= {event.task} if event.status == "merging" else set()
            settled |= {event.task} if event.status in SETTLED else set()
    for task in state.tasks.values():
        assert [each.ending for each in task.attempts].count("merged") == (task.status == "merged")
        if task.status == "merged":  # never without the work that it was built on
            assert all(each.status == "merged" for each in stack.built_on(state, task))
        is_open = task.status in ("merging", "awaiting_approval")
        assert [each for each in task.attempts if each.ending is None] == task.attempts[-1:] * is_open


def simulate(pattern, seed):
    state = Simulation(pattern, seed)
    for _ in range(RESUMES):
        tasks, attempts = len(state.tasks), len(state.attempts)
        state.drive()  # which raises if it does not end, as any illegal move does
        check_rounds(state, list(state.tasks.values())[tasks:], state.attempts[attempts:])
        check_order(state)
        if state.run.status == "completed":
            assert all(task.status in SETTLED for task in state.tasks.values())
            assert state.run.gates[0].green
            break
        state.steer()
    return state


@pytest.mark.parametrize("pattern", BASIC)
def test_every_run_ends_within_its_rounds_and_merges_in_order(pattern):
    runs, tasks = set(), set()
    for seed in range(SEEDS):
        try:
            state = simulate(pattern, seed)
        except Exception as error:
            error.add_note(f"See simulate({pattern!r}, {seed}).")
            raise
        runs |= {each.status for each in state.events if isinstance(each, events.RunMoved)}
        tasks |= {each.status for each in state.events if isinstance(each, events.TaskMoved)}
    assert (runs, tasks) == (set(RUN_MOVES), set(TASK_MOVES))  # so it has been everywhere
