"""Walking a workflow from its first step, to find the first that has something to decide.

Nothing keeps a place in the file. Each step finds its own tasks again and computes its value from them, so a
run that was killed gets to the same step with the same values.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from swarm.model import workflow as kinds
from swarm.model.state import RunState
from swarm.model.workflow import FanOut, Include, Loop, Once, Step, Workflow
from swarm.workflows import asks, changes, choosing, planned
from swarm.workflows.decisions import Decision, End, Enter, Note
from swarm.workflows.expressions import Fault, ShellCode
from swarm.workflows.scope import Decided, Scope, one_or_all

MAX_STEPS_TAKEN = 100_000  # loops inside loops multiply their rounds


def next_decision(state: RunState) -> Decision:
    try:
        _walk(state.run.workflow.steps, Scope(state, _first_values(state, state.run.workflow)))
    except Decided as decided:
        return decided.decision
    return End("completed")


def values_of(state: RunState) -> dict[str, Any]:
    """By id, for the steps that have finished."""
    scope = Scope(state, _first_values(state, state.run.workflow))
    with suppress(Decided):
        _walk(state.run.workflow.steps, scope)
    return scope.values


def _first_values(state: RunState, workflow: Workflow) -> dict[str, Any]:
    code = {name: ShellCode(workflow.given[name]) for name, each in workflow.inputs.items() if each.command}
    run = state.run
    return {
        "task": f"{run.goal}\n\n{run.description}".strip() if run.cell else run.goal,
        "inputs": workflow.given | code,
        "gates": [gate.command for gate in run.gates if gate.source != "verify"],
    }


def _walk(steps: list[Step], scope: Scope) -> None:
    for step in steps:
        try:
            if next(scope.taken) >= MAX_STEPS_TAKEN:
                raise Fault(f"Its loops take over {MAX_STEPS_TAKEN:,} steps in all.")
            if not isinstance(step, Once):
                if decision := planned.decision_of(step, scope):
                    raise Decided(decision)
            elif not step.when or scope.evaluate(step.when):
                scope.values[step.id] = _value_of(step, scope)
            elif not (isinstance(step, kinds.Set) and step.id in scope.values):
                scope.values[step.id] = one_or_all(step, []) if isinstance(step, FanOut) else None
        except Fault as fault:
            name, cure = getattr(step, "id", step.name), "Fix the workflow's file, and start a new run."
            raise Decided(End("failed", f"The step {name} has a fault. {fault} {cure}")) from None


def _value_of(step: Once, scope: Scope) -> Any:
    key = scope.key_of(step)
    match step:
        case kinds.Set():
            return scope.evaluate(step.value)
        case kinds.Say():
            text = scope.render(step.text)
            scope.note(key, lambda: Note(key, text, step.to))
            return text
        case kinds.Stop():
            raise Decided(End(step.status, scope.render(step.reason)))
        case Loop():
            return _loop(step, scope)
        case Include():
            if step.when and not step.workflow.is_entered:
                raise Decided(Enter(step.workflow))
            values = _first_values(scope.state, step.workflow)
            context = scope.prompt(step.context)
            _walk(step.workflow.steps, replace(scope, values=values, prefix=f"{key}/", context=context))
            return values
    return _WITH_TASKS[type(step)](step, scope)


def _loop(step: Loop, scope: Scope) -> dict[str, Any]:
    """Its steps keep their latest values, for the next round and for the steps after it."""
    most, values = int(step.rounds), scope.values
    items = scope.items(step, step.each, most) if step.each else [values.get("item")] * most
    around = {name: values.get(name) for name in ("item", "round")}
    own = [each.id for each in step.may_take(Once)]
    carried = {each.id for each in step.may_take(kinds.Set)}.intersection(values)
    values.update({id: None for id in own if id not in carried})
    rounds, has_held = [], False
    for number, item in enumerate(items, 1):
        values.update(item=item, round=number)
        _walk(step.steps, replace(scope, prefix=f"{scope.key_of(step)}#{number}/"))
        rounds.append({id: values[id] for id in own})
        if has_held := bool(scope.evaluate(step.until)):
            break
    values.update(around)
    return {"rounds": rounds, "ended_early": has_held}


_WITH_TASKS: dict[type, Any] = {
    kinds.Ask: asks.ask,
    kinds.Command: asks.command,
    kinds.AskPerson: asks.question,
    kinds.Confirm: asks.confirm,
    kinds.Draft: changes.draft,
    kinds.Change: changes.change,
    kinds.RunPlans: changes.run_plans,
    kinds.CrossTest: choosing.cross_test,
    kinds.Vote: choosing.vote,
}
