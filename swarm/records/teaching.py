"""Passing on to the learner what a run's events show."""

from hive.session import Session
from swarm.model import events
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.records.sharing import for_hive


def follow(state: RunState, session: Session, event: events.Event) -> None:
    match event:
        case events.TaskMoved() if (task := state.tasks[event.task]).kind == "change":
            if task.status in ("merged", "failed") and task.attempts:
                _record_subtask(state, session, task)
        case events.AttemptEnded() if state.tasks[event.task].kind == "change":
            _record_attempt(state, session, event.attempt)


def _record_attempt(state: RunState, session: Session, number: int) -> None:
    from learning.tools import AttemptOutcome, record_attempt

    attempt = state.attempts[number - 1]
    outcome = AttemptOutcome(
        run=state.run.id,
        cell=attempt.task,
        number=number,
        task=state.run.goal,
        ending=str(attempt.ending),
        success=attempt.ending == "merged",
        evidence=attempt.agent is not None and (attempt.has_failed or attempt.ending == "merged"),
        seconds=max((attempt.ended or 0) - attempt.started, 0),
        tier=attempt.tier,
        model=attempt.agent,
        cost_usd=attempt.cost_usd,
        tokens=attempt.tokens,
        conflicts=list(map(for_hive, attempt.work.conflicts)) if attempt.ending == "conflict" else [],
    )
    record_attempt(session, outcome)


def _record_subtask(state: RunState, session: Session, task: Task) -> None:
    from learning.tools import SubtaskOutcome, record_subtask

    run = state.run
    costs = [attempt.cost_usd for attempt in task.attempts if attempt.cost_usd is not None]
    errors = sum(attempt.has_failed for attempt in task.attempts)
    # Nothing checks a subagent's word if there is no gate.
    is_an_agents = bool(run.gates) if run.hosted else task.last.agent is not None
    outcome = SubtaskOutcome(
        run=run.id,
        epic=run.epic_id or "",
        cell=task.id,
        task=run.goal,
        title=task.title,
        success=task.status == "merged",
        evidence=task.step == "build" and is_an_agents,
        seconds=sum(max((attempt.ended or 0) - attempt.started, 0) for attempt in task.attempts),
        errors=errors,
        retries=errors if task.status == "merged" else max(errors - 1, 0),
        strategy=run.strategy,
        patterns=run.patterns,
        cost_usd=sum(costs) if costs else None,
    )
    record_subtask(session, outcome)
