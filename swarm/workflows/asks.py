"""The steps that put a question: to agents, to a shell or to the person."""

from typing import Any

from swarm.model import guidance
from swarm.model.job import Shown
from swarm.model.task import Question, Task
from swarm.model.workflow import Ask, AskPerson, ByAgents, Command, Confirm
from swarm.workflows import expressions
from swarm.workflows.expressions import Fault
from swarm.workflows.scope import Scope


def ask(step: Ask, scope: Scope) -> Any:
    run = scope.state.run

    def make(own: Scope) -> Task:
        at = _commit_at(step.at, own)
        since = run.base if step.diff else at if at == run.head else f"{at}^"
        names = {name for rule in step.require for name in expressions.names_in(rule, is_expression=True)}
        task = own.new_task(
            step,
            "report",
            own.render(step.title),
            own.prompt(step.prompt),
            role=step.role,
            tier=step.tier,
            at=at,
            shown=[Shown("The change", since=since, at=at)] if since != at else [],
            answer=step.answer,
            require=step.require,
            facts={name: own.values[name] for name in names if name in own.values},
            cites=step.cites,
            # A second opinion on a change must be a new one, so only runs that change nothing use the cache.
            reuse=not run.workflow.has_workers,
        )
        task.criteria = list(map(str, own.listed(step.criteria)))
        task.route.agent = agent_for(step, own)
        return task

    return scope.fan_out(step, make, _data, at_least=step.at_least)


def command(step: Command, scope: Scope) -> Any:
    def make(own: Scope) -> Task:
        line = expressions.render_command(step.run, own.values)
        return own.new_task(step, "check", own.render(step.title), command=line, at=_commit_at(step.at, own))

    # Side by side, benchmarks would slow each other down.
    return scope.fan_out(step, make, _data, in_turn=True)


def question(step: AskPerson, scope: Scope) -> Any:
    def make(own: Scope) -> Task:
        task = own.new_task(step, "question", own.render(step.title), own.render(step.prompt))
        task.question = Question("step", task.brief.notes)
        return task

    return scope.fan_out(step, make, _answer, in_turn=True)


def confirm(step: Confirm, scope: Scope) -> bool:
    def make(_: int) -> Task:
        task = scope.new_task(step, "question")
        task.question = Question("approval", scope.render(step.prompt))
        return task

    return bool(scope.delivered(step, 1, make))


def agent_for(step: ByAgents, scope: Scope) -> str | None:
    if not (agents := scope.state.run.workflow.agents):
        return None
    if not isinstance(turn := scope.evaluate(step.agent), int):
        raise Fault(f"`{step.agent}` is not a whole number.")
    return agents[turn % len(agents)]


def _commit_at(expression: str, scope: Scope) -> str:
    draft = scope.draft(scope.evaluate(expression))
    return (draft and draft.work.commit) or scope.state.run.head


def _data(task: Task) -> dict[str, Any]:
    return task.report.data


def _answer(task: Task) -> dict[str, Any]:
    said = "\n".join(task.guidance).removeprefix(guidance.with_question(task.brief.notes, ""))
    return {"question": task.brief.notes, "answer": said}
