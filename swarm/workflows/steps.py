"""What a run does when no work is under way.

The first step of its workflow that has something to decide, decides. A step only reads the run, and counts
its rounds from the tasks that it has made, so the same run always gets the same decision.
"""

from swarm.model.lifecycle import SETTLED, RunStatus
from swarm.model.state import RunState
from swarm.model.task import PLANNED, Task
from swarm.model.workflow import MakePlan
from swarm.workflows.decisions import Decision, End, made_lately
from swarm.workflows.walk import next_decision

MAX_NAMED = 5
_NEEDS_A_PERSON: tuple[RunStatus, ...] = ("awaiting_approval", "blocked", "failed")


def decide(state: RunState) -> Decision:
    return _stuck(state) or next_decision(state)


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
    step, made = state.run.workflow.find(MakePlan), made_lately(state, "replan")
    is_plannable = any(task.cause == PLANNED and task.attempts and task.last.agent for task in failed)
    has_given_up = any(task.status == "skipped" for task in made)
    return bool(step and is_plannable and not has_given_up and len(made) < step.replans)


def _no_answer(task: Task) -> End:
    if task.status == "awaiting_approval" and task.question:
        return End("awaiting_approval", task.question.text)
    if task.kind == "question" and task.question:
        return End("blocked", task.question.text)
    if task.question:
        verb = "has a question" if task.question.about == "worker" else "cannot go on"
        return End("blocked", f"The {task.role} {verb}. {task.question.text}")
    tries, said = task.attempt_count - task.extra_attempts, task.feedback[:1000]
    if task.kind == "plan":
        step = "Reword the task, use a stronger model, or write the plan yourself and pass --plan."
        return End("failed", f"The planner gave no valid plan in {tries} tries. {said}\n{step}")
    if task.job:
        step = "Resume the run for as many more, or start another with a clearer task or a stronger model."
        return End("failed", f"The step {task.step} came to nothing in {tries} tries. {said}\n{step}")
    step = "Give reviews a stronger model, or read the diff yourself and `land --partial`."
    return End("failed", f"The {task.step} gave no usable report in {tries} tries. {said}\n{step}")
