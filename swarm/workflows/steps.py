"""What a run does when no work is under way.

The first step of its workflow that has something to decide, decides. A step only reads the run, and counts
its rounds from the tasks that it has made, so the same run always gets the same decision.
"""

from dataclasses import dataclass

from swarm.model.lifecycle import SETTLED, RunStatus
from swarm.model.state import RunState
from swarm.model.task import Brief, Kind, Span, StepName, Task
from swarm.model.workflow import Build, NextBatch, Plan, Prove, Review, Step, Verify

MAX_NAMED = 5
REVIEWS: tuple[StepName, ...] = ("code review", "security review")
_NEEDS_A_PERSON: tuple[RunStatus, ...] = ("awaiting_approval", "blocked", "failed")


@dataclass(frozen=True)
class End:
    status: RunStatus
    reason: str = ""


@dataclass(frozen=True)
class OpenBatch:
    batch: int


@dataclass(frozen=True)
class CompleteGates:
    """Add the gates that only the last commit must pass."""


Decision = list[Task] | OpenBatch | CompleteGates | End


def decide(state: RunState) -> Decision:
    if stuck := _stuck(state):
        return stuck
    decisions = (_decision_of(step, state) for step in state.run.workflow.steps)
    return next(filter(None, decisions), End("completed"))


def _decision_of(step: Step, state: RunState) -> Decision | None:
    match step:
        case Plan():
            return _plan(state)
        case Prove():
            return _prove(step, state)
        case Review():
            return _review(step, state)
        case NextBatch():
            later = [task.batch for task in state.subtasks.values() if task.batch > state.run.batch]
            return OpenBatch(min(later)) if later else None
        case Verify():
            return _verify(step, state)
        case _:  # approval and building hold the run through `_stuck`, and landing follows its end
            return None


def _stuck(state: RunState) -> End | None:
    """Nothing is under way, so whatever has not settled needs a person."""
    run = state.run
    if run.awaits_plan_approval:
        return End("awaiting_approval", run.unapproved)
    left = [task for task in state.tasks.values() if task.status not in SETTLED and task.batch <= run.batch]
    for task in left:
        if task.kind != "change":
            return _no_answer(task)
    for status in _NEEDS_A_PERSON:
        if found := [task.id for task in left if task.status == status]:
            names = ", ".join(found[:MAX_NAMED] if len(found) <= MAX_NAMED else [*found[:MAX_NAMED], "..."])
            return End(status, f"{len(found)} subtask(s) {status.replace('_', ' ')}: {names}.")
    if left:
        outside = sorted({need for task in left for need in task.outside_needs})
        return End("blocked", f"The rest waits for cells outside the run: {', '.join(outside[:10])}.")
    return None


def _no_answer(task: Task) -> End:
    if task.question:
        return End("blocked", f"The {task.step} cannot go on. {task.question.text}")
    tries, said = task.attempt_count - task.extra_attempts, task.feedback[:1000]
    if task.kind == "plan":
        step = "Reword the task, use a stronger model, or write the plan yourself and pass --plan."
        return End("failed", f"The planner gave no valid plan in {tries} tries. {said}\n{step}")
    step = "Give reviews a stronger model, or read the diff yourself and `land --partial`."
    return End("failed", f"The {task.step} gave no usable report in {tries} tries. {said}\n{step}")


def _plan(state: RunState) -> list[Task]:
    return [] if state.tasks else [Task(kind="plan", step="plan", title="the plan")]


def _prove(step: Prove, state: RunState) -> Decision | None:
    run = state.run
    if state.with_status("pending"):  # a later batch may be the one that mends a gate
        return None
    if run.head not in (run.proved, run.base):
        return CompleteGates()
    gate = next((gate for gate in run.gates if gate.required and gate.green is False), None)
    if gate is None:
        return None
    if not _has_agents(state) or _rounds(state, "gate fix") >= step.rounds:
        return End("failed", f"`{gate.command}` had to end green, and still fails:\n{gate.output[-1500:]}")
    said = "This must pass when the task is done. Fix the cause, not the check."
    fix = _fix(state, "gate fix", f"Make `{gate.command}` pass", said)
    # Not in the description, which is shared: a gate may print what it read from `.env`.
    fix.feedback = f"`{gate.command}` fails:\n{gate.output}"
    return [fix]


def _review(step: Review, state: RunState) -> list[Task]:
    run = state.run
    reviews = [task for task in state.tasks.values() if task.step in REVIEWS]
    latest = reviews[-len(REVIEWS) :]
    if latest and run.workflow.find(Build) and not _was_followed_up(state, latest[0]):
        by_file: dict[str, list[str]] = {}
        for finding in (finding for review in latest for finding in review.report.findings):
            by_file.setdefault(finding.file, []).append(_bullet(finding.file, finding.problem))
        said = "A review found the following. If it is mistaken, change nothing and say why."
        if by_file:
            return [
                _fix(
                    state,
                    "review fix",
                    f"Fix review findings{file and f' in {file}'}",
                    "\n".join([said, *problems]),
                    latest[0],
                )
                for file, problems in by_file.items()
            ]
    rounds = sum(review.batch == run.batch for review in reviews) // len(REVIEWS)
    if rounds >= step.rounds or _has_read_the_head(state, latest) or not _has_reviewers(state):
        return []
    return [_reading(state, name, run.batch_base or run.base) for name in REVIEWS]


def _verify(step: Verify, state: RunState) -> Decision | None:
    latest = [task for task in state.tasks.values() if task.step == "verification"][-1:]
    findings = latest[0].report.findings if latest else []
    if findings and not _was_followed_up(state, latest[0]):
        # One worker takes all that the verifier found, since it is about the whole.
        unmet = "\n".join(_bullet(finding.file, finding.problem) for finding in findings)
        if (rounds := _rounds(state, "verification")) >= step.rounds:
            return End("failed", f"After {rounds} round(s) the verifier still finds:\n{unmet}")
        said = f"The verifier found these unmet:\n{unmet}"
        return [_fix(state, "acceptance fix", "Meet the acceptance criteria", said, latest[0])]
    if (_has_read_the_head(state, latest) and not findings) or not _has_reviewers(state):
        return None
    return [_reading(state, "verification", state.run.base)]


def _has_agents(state: RunState) -> bool:
    """A plan of command workers alone calls no model."""
    subtasks = state.subtasks.values()
    return not subtasks or any(not task.brief.command and task.status != "skipped" for task in subtasks)


def _has_reviewers(state: RunState) -> bool:
    """The host of a run of subagents decides for itself when to review."""
    return _has_agents(state) and not state.run.hosted


def _rounds(state: RunState, step: StepName) -> int:
    return sum(task.step == step for task in list(state.tasks.values())[state.run.rounds_from :])


def _was_followed_up(state: RunState, task: Task) -> bool:
    return any(each.cause == task.id for each in state.tasks.values())


def _has_read_the_head(state: RunState, tasks: list[Task]) -> bool:
    read = tasks[-1].reads.at if tasks and tasks[-1].reads else state.run.base
    return read == state.run.head


def _reading(state: RunState, step: StepName, since: str) -> Task:
    run = state.run
    kind: Kind = "verdict" if step == "verification" else "report"
    return Task(kind=kind, step=step, title=f"the {step}", reads=Span(since, run.head), batch=run.batch)


def _fix(state: RunState, step: StepName, title: str, description: str, cause: Task | None = None) -> Task:
    brief = Brief(description=description)
    return Task(step=step, title=title, brief=brief, cause=cause.id if cause else None, batch=state.run.batch)


def _bullet(file: str, problem: str) -> str:
    return f"- {file}: {problem}" if file else f"- {problem}"
