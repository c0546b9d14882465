"""Passing on to the learner what a run's events show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hive.session import Session
from mail.paths import Paths
from swarm.judge.evidence import unverified_because
from swarm.judge.screening import in_scope
from swarm.model import events, result
from swarm.model.attempt import Attempt
from swarm.model.learned import Learned
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.planning import graph
from swarm.records.sharing import for_hive

if TYPE_CHECKING:
    from learning.outcomes.record import LearnedChange
    from learning.outcomes.results import Fate, RunEnding

MAX_FEEDBACK = 2000


def follow(state: RunState, session: Session, event: events.Event) -> None:
    match event:
        case events.TaskMoved() if (task := state.tasks[event.task]).kind == "change":
            if task.status in ("merged", "failed") and task.attempts:
                _record_subtask(state, session, task)
        case events.AttemptEnded() if (task := state.tasks[event.task]).role == "worker":
            attempt = state.attempts[event.attempt - 1]
            if event.has_failed:
                attempt.feedback = session.store.secrets.mask(task.feedback)[:MAX_FEEDBACK]
            _record_attempt(state, session, task, attempt)
        case events.RunMoved():
            _time_the_run(state)
            if event.status != "running":
                record_ending(state, session)
                keep_lessons(state, session)
        case events.Landed():
            _record_fate(state, session, "landed", event.text)
        case events.Rejected():
            _record_fate(state, session, "rejected", event.reason)
        case events.ChecksFailed():
            _record_fate(state, session, "red", event.text)
        case events.ChecksPassed() if not state.run.revisions:  # the same code, so CI was at fault
            _record_fate(state, session, "red", event.text, holds=False)


def is_checked(state: RunState, task: Task) -> bool:
    """Whether any test can say that its work is wrong."""
    tests = (gate for gate in state.run.gates if gate.kind == "test" and not gate.not_run)
    return bool(task.brief.verify) or any(gate.required or not gate.unusable for gate in tests)


def _record_fate(state: RunState, session: Session, fate: "Fate", reason: str, *, holds: bool = True) -> None:
    from learning.outcomes.record import record_fate

    record_fate(session, state.run.id, fate, for_hive(reason), holds=holds)


def _seconds(attempt: Attempt) -> float:
    return max((attempt.ended or 0) - attempt.started, 0)


def _cost(attempts: Sequence[Attempt]) -> float | None:
    known = [attempt.cost_usd for attempt in attempts if attempt.cost_usd is not None]
    return sum(known) if known else None


def _record_attempt(state: RunState, session: Session, task: Task, attempt: Attempt) -> None:
    from learning.outcomes.record import AttemptOutcome, record_attempt

    has_passed = attempt.ending in ("merged", "answered")  # a draft passes the gates without merging
    was_judged = attempt.has_failed or has_passed
    outcome = AttemptOutcome(
        run=state.run.id,
        cell=task.id if task.kind == "change" else f"{state.run.id}/{task.id}",  # drafts' ids recur
        number=attempt.number,
        task=state.run.goal,
        ending=str(attempt.ending),
        success=has_passed,
        evidence=attempt.agent is not None and was_judged and is_checked(state, task),
        seconds=_seconds(attempt),
        tier=None if task.route.agent or state.run.agent else attempt.tier,  # a named agent is on no tier
        model=attempt.agent,
        cost_usd=attempt.cost_usd,
        tokens=attempt.tokens,
        conflicts=list(map(for_hive, attempt.work.conflicts)) if attempt.ending == "conflict" else [],
    )
    record_attempt(session, outcome)


def _is_planned(task: Task) -> bool:
    """A plan or a workflow asked for it, and not a review or a gate."""
    return task.step == "build" or bool(task.job)


def _is_an_agents(state: RunState, task: Task) -> bool:
    return bool(task.attempts) and (state.run.hosted or task.last.agent is not None)


def _record_subtask(state: RunState, session: Session, task: Task) -> None:
    from learning.outcomes.record import SubtaskOutcome, record_subtask

    run, errors = state.run, sum(attempt.has_failed for attempt in task.attempts)
    changed = task.work.changed if task.status == "merged" else []
    # What learning put into its scope was still left out by its plan.
    given = {each.subject for each in _files_given(state, task)}
    scope = [pattern for pattern in task.brief.scope if pattern not in given]
    planned = in_scope(Paths(session.store.repo), scope, changed) if scope else set(changed)
    # A later attempt only mends the first one's work, so the longest tells how long the work takes.
    served = [_seconds(attempt) for attempt in task.attempts if attempt.counts]
    outcome = SubtaskOutcome(
        run=run.id,
        epic=run.epic_id or "",
        cell=task.id,
        task=run.goal,
        title=task.title,
        success=task.status == "merged",
        evidence=_is_planned(task) and _is_an_agents(state, task),
        seconds=sum(map(_seconds, task.attempts)),
        errors=errors,
        retries=errors if task.status == "merged" else max(errors - 1, 0),
        strategy=run.strategy,
        cost_usd=_cost(task.attempts),
        is_part=True,
        complexity=task.brief.complexity,
        attempt_seconds=max(served, default=None),
        files=[path for path in changed if path in planned],
        missed=[path for path in changed if path not in planned],
    )
    record_subtask(session, outcome)


def _files_given(state: RunState, task: Task) -> list[Learned]:
    return [
        each
        for each in state.run.learned
        if each.task == task.id and each.what in ("shared", "added", "allowed")
    ]


def _time_the_run(state: RunState) -> None:
    if (estimate := state.run.estimate) is None or estimate.actual:
        return
    if state.run.status == "running":
        estimate.since = state.now()
        return
    estimate.elapsed += state.now() - estimate.since
    estimate.since = state.now()
    if state.run.status == "completed":
        estimate.actual = (estimate.elapsed, _cost(state.attempts))


def record_ending(state: RunState, session: Session, at: float | None = None) -> None:
    """The run's one outcome, for its strategy and the shape of its plan."""
    from learning.outcomes.record import RunOutcome, record_run

    run, tried = state.run, [task for task in state.tasks.values() if task.role == "worker" and task.attempts]
    if not tried:
        return
    attempts = [attempt for task in tried for attempt in task.attempts]
    merged = [] if run.hosted else [task for task in tried if task.last.merged_as]
    estimate = None
    if run.estimate and run.estimate.actual:
        told = {
            key: getattr(run.estimate, key) for key in ("seconds", "cost_usd", "raw_seconds", "raw_cost_usd")
        }
        estimate = told | dict(zip(("actual_seconds", "actual_cost_usd"), run.estimate.actual, strict=True))
    outcome = RunOutcome(
        run=run.id,
        task=run.goal,
        ending=_ending(state),
        evidence=any(_is_an_agents(state, task) for task in tried),
        seconds=sum(map(_seconds, attempts)) / len(tried),
        errors=round(sum(attempt.has_failed for attempt in attempts) / len(tried) + 0.01),
        revised=bool(result.corrections(state)),
        strategy=run.strategy,
        patterns=_patterns(state),
        cost_usd=_cost(state.attempts),
        branch=run.base_branch,
        cells=[*filter(None, [run.epic_id]), *(task.id for task in merged)] if merged else [],
        commits=list(dict.fromkeys([run.head, *(str(task.last.merged_as) for task in merged)]))
        if merged
        else [],
        flaky=[for_hive(test) for gate in run.gates for test in gate.flaky_tests],
        changes=list(_changes(state)),
        estimate=estimate,
    )
    record_run(session, outcome, at)


def _patterns(state: RunState) -> list[str]:
    """An epic that people wrote has a shape too. Tests that were planned, but never written, earn nothing."""
    from learning.outcomes.shape import ABOUT_TESTS, shape_patterns

    built = [task for task in state.subtasks.values() if _is_planned(task)]
    needs = graph.needs_of(built)
    planned = state.run.patterns or shape_patterns([task.brief.files for task in built], needs)
    files = [task.work.changed if task.status == "merged" else task.brief.files for task in built]
    done = shape_patterns(files, needs)
    return [name for name in planned if name in done or name not in ABOUT_TESTS]


def _ending(state: RunState) -> "RunEnding":
    if state.run.status != "completed":
        return "failed" if state.run.status == "failed" or state.with_status("failed") else "stopped"
    if result.remaining(state) or result.skipped(state):
        return "incomplete"
    return "unverified" if unverified_because(state).reason else "verified"


def _changes(state: RunState) -> Iterator["LearnedChange"]:
    """A subtask is spared at most one attempt, however many files it was given."""
    from learning.outcomes.record import LearnedChange

    spared = set()
    flaky = [
        Learned("flaky", test, "It was flaky in an earlier run, and in this one too.")
        for gate in state.run.gates
        for test in gate.flaky_tests
        if test in gate.once_flaky
    ]
    for each in [*state.run.learned, *flaky]:
        change, task = (
            LearnedChange(each.what, for_hive(each.subject), for_hive(each.reason)),
            state.tasks.get(each.task),
        )
        was_needed = task and task.status == "merged" and each.subject in task.work.changed
        if task and was_needed and each in _files_given(state, task) and task.id not in spared:
            spared.add(task.id)
            change = replace(change, saved_seconds=_seconds(task.last), saved_usd=task.last.cost_usd)
        yield change


def keep_lessons(state: RunState, session: Session) -> None:
    has_any = any(task.guidance or (task.role == "worker" and task.attempts) for task in state.tasks.values())
    if has_any and state.run.is_listed:
        from learning.memory.keeping import keep_lesson
        from swarm.records.lessons import lessons_of

        for lesson in lessons_of(state, session):
            keep_lesson(session, state.run.id, lesson)
