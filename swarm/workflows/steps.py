"""What a run does when no work is under way.

The first step of its workflow that has something to decide, decides. A step only reads the run, and counts
its rounds from the tasks that it has made, so the same run always gets the same decision.
"""

from swarm.model.lifecycle import SETTLED, RunStatus
from swarm.model.state import RunState
from swarm.model.task import PLANNED, Brief, Task
from swarm.model.workflow import NextBatch, Plan, Prove, Review, Step, Verify
from swarm.workflows.assessing import review, verify
from swarm.workflows.decisions import CompleteGates, Decision, End, OpenBatch, has_agents, made_lately

MAX_NAMED = 5
_NEEDS_A_PERSON: tuple[RunStatus, ...] = ("awaiting_approval", "blocked", "failed")


def decide(state: RunState) -> Decision:
    if stuck := _stuck(state):
        return stuck
    decisions = (_decision_of(step, state) for step in state.run.workflow.steps)
    return next(filter(None, decisions), End("completed"))


def _decision_of(step: Step, state: RunState) -> Decision | None:
    match step:
        case Plan():
            return None if state.tasks else [Task(kind="plan", step="plan", title="the plan")]
        case Prove():
            return _prove(step, state)
        case Review():
            return review(step, state)
        case NextBatch():
            later = [task.batch for task in state.subtasks.values() if task.batch > state.run.batch]
            return OpenBatch(min(later)) if later else None
        case Verify():
            return verify(step, state)
        case _:  # approval and building hold the run through `_stuck`, and landing follows its end
            return None


def _stuck(state: RunState) -> Decision | None:
    """Nothing is under way, so whatever has not settled needs a new plan or a person."""
    run = state.run
    if run.awaits_plan_approval:
        return End("awaiting_approval", run.unapproved)
    left = [task for task in state.tasks.values() if task.status not in SETTLED and task.batch <= run.batch]
    for task in left:
        if task.kind != "change":
            return _no_answer(task)
    for status in _NEEDS_A_PERSON:
        if found := [task for task in left if task.status == status]:
            if status == "failed" and _may_plan_again(state, found):
                return [Task(kind="plan", step="replan", title="a new plan", batch=run.batch)]
            names = [task.id for task in found[:MAX_NAMED]] + (["..."] if found[MAX_NAMED:] else [])
            return End(status, f"{len(found)} subtask(s) {status.replace('_', ' ')}: {', '.join(names)}.")
    if left:
        outside = sorted({need for task in left for need in task.outside_needs})
        return End("blocked", f"The rest waits for cells outside the run: {', '.join(outside[:10])}.")
    return None


def _may_plan_again(state: RunState, failed: list[Task]) -> bool:
    """Only planned work by agents is planned again. People's own cells are not a planner's to replace."""
    step, made = state.run.workflow.find(Plan), made_lately(state, "replan")
    is_plannable = any(task.cause == PLANNED and task.attempts and task.last.agent for task in failed)
    has_given_up = any(task.status == "skipped" for task in made)
    return bool(step and is_plannable and not has_given_up and len(made) < step.replans)


def _no_answer(task: Task) -> End:
    if task.question:
        verb = "has a question" if task.question.about == "worker" else "cannot go on"
        return End("blocked", f"The {task.role} {verb}. {task.question.text}")
    tries, said = task.attempt_count - task.extra_attempts, task.feedback[:1000]
    if task.kind == "plan":
        step = "Reword the task, use a stronger model, or write the plan yourself and pass --plan."
        return End("failed", f"The planner gave no valid plan in {tries} tries. {said}\n{step}")
    step = "Give reviews a stronger model, or read the diff yourself and `land --partial`."
    return End("failed", f"The {task.step} gave no usable report in {tries} tries. {said}\n{step}")


def _prove(step: Prove, state: RunState) -> Decision | None:
    run = state.run
    if state.with_status("pending"):  # a later batch may be the one that mends a gate
        return None
    if run.head not in (run.proved, run.base):
        return CompleteGates()
    gate = next((gate for gate in run.gates if gate.required and gate.green is False), None)
    if gate is None:
        return None
    if not has_agents(state) or len(made_lately(state, "gate fix")) >= step.rounds:
        return End("failed", f"`{gate.command}` had to end green, and still fails:\n{gate.output[-1500:]}")
    brief = Brief(description="This must pass when the task is done. Fix the cause, not the check.")
    # Not in the description, which is shared: a gate may print what it read from `.env`.
    brief.notes = f"`{gate.command}` fails:\n{gate.output}"
    return [Task(step="gate fix", title=f"Make `{gate.command}` pass", brief=brief, batch=run.batch)]
