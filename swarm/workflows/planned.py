"""The steps that watch a whole run, and decide again whenever its head or its subtasks change."""

from swarm.model.state import RunState
from swarm.model.task import Brief, Task
from swarm.model.workflow import Build, MakePlan, NextBatch, Prove, Review, Step, Verify
from swarm.workflows.assessing import review, verify
from swarm.workflows.changes import plan_without_planner
from swarm.workflows.decisions import (
    AdoptPlan,
    CompleteGates,
    Decision,
    End,
    OpenBatch,
    has_agents,
    made_lately,
)
from swarm.workflows.scope import Scope


def decision_of(step: Step, scope: Scope) -> Decision | None:
    state, run = scope.state, scope.state.run
    match step:
        case MakePlan() if not _is_planned(state):
            return [
                Task(kind="plan", step="plan", title="the plan", brief=Brief(notes=scope.prompt(step.prompt)))
            ]
        case Build() if not (_is_planned(state) or run.workflow.find(MakePlan)):
            return AdoptPlan("build", plan_without_planner(scope.values["task"], split=step.split))
        case Prove():
            return _prove(step, state)
        case Review():
            return review(step, state)
        case NextBatch():
            later = [task.batch for task in state.subtasks.values() if task.batch > run.batch]
            return OpenBatch(min(later)) if later else None
        case Verify():
            return verify(step, state)
        case _:  # approval and building hold the run through `steps.decide`, and landing follows its end
            return None


def _is_planned(state: RunState) -> bool:
    return any(task.kind == "plan" or task.step == "build" for task in state.tasks.values())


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
