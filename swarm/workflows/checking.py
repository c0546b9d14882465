"""What is wrong with a workflow whose keys each have the right type."""

from collections.abc import Iterator
from typing import get_args

from hive.errors import Refusal, did_you_mean
from hive.repo import Repo
from mail.paths import Paths
from swarm.model import workflow as kinds
from swarm.model.task import OwnStep
from swarm.model.workflow import FanOut, Include, Loop, Once, Step, Workflow
from swarm.workflows import answers
from swarm.workflows.catalog import INPUT_NAME, TAKEN_OPTIONS
from swarm.workflows.expressions import Fault, names_in
from swarm.workflows.inputs import RANGES

_TEMPLATES = ("title", "prompt", "run", "text", "reason", "context")
_FOR_EACH = ("agent", "criteria", "at", "start", "frozen")  # expressions that see `item` and `index`
_EXPRESSIONS = ("when", "each", "among", "plans", "value")
_GIVEN = {"task", "inputs", "gates", "item", "index", "round"}
_NAME_RULE = "must be lower-case letters, digits and _, and start with a letter"


def faults_of(workflow: Workflow, repo: Repo | None) -> list[str]:
    known = {"task", "inputs", "gates", *(f"inputs.{name}" for name in workflow.inputs)}
    found = [*_of_inputs(workflow), *_of_steps(workflow.steps, known, workflow, repo)]
    for step in workflow.may_take(Loop):
        if inside := step.may_take(*_WATCHING):
            found.append(f"{step.id}: `{inside[0].name}` watches the whole run, so it cannot be in a loop.")
    if workflow.may_take(kinds.Approve) and not (workflow.find(kinds.Approve) and workflow.find(kinds.Build)):
        found.append("`approve` holds the plan of a `build` step, and takes no condition. Use `confirm`.")
    elif workflow.may_take(kinds.Approve) and workflow.may_take(kinds.ByWorkers):
        found.append("`approve` would not hold a `draft` or a `change`. Use `confirm`.")
    return found


_WATCHING = tuple(kind for kind in get_args(Step) if not issubclass(kind, Once))


def _of_inputs(workflow: Workflow) -> Iterator[str]:
    for name, each in workflow.inputs.items():
        if not INPUT_NAME.fullmatch(name):
            yield f"inputs.{name}: its name {_NAME_RULE}."
        elif name in TAKEN_OPTIONS:
            yield f"inputs.{name}: every workflow has that option already. Give it another name."
        if each.command and not isinstance(each.default, str | None):
            yield f"inputs.{name}: a command's default must be text."


def _of_steps(steps: list[Step], known: set[str], workflow: Workflow, repo: Repo | None) -> Iterator[str]:
    """`known` gains the ids of the steps."""
    for step in steps:
        where = step.id if isinstance(step, Once) else step.name
        yield from (f"{where}.{fault}" for fault in _of_names(step, known))
        yield from (f"{where}.{fault}" for fault in _of_numbers(step, workflow))
        yield from (f"{where}: {fault}." for fault in _of_meaning(step, repo))
        yield from (f"{where}: {fault}." for fault in _of_passed_commands(step, workflow))
        if isinstance(step, Once):
            if not INPUT_NAME.fullmatch(step.id):
                yield f"The id {step.id!r} {_NAME_RULE}."
            elif step.id in (*_GIVEN, *get_args(OwnStep)):
                yield f"The id {step.id!r} has a meaning of its own. Choose another."
            elif step.id in known and not isinstance(step, kinds.Set):
                yield f"Two steps have the id {step.id!r}. Only `set` may use one again."
            known.add(step.id)
        if isinstance(step, Loop):
            inner = {each.id for each in step.may_take(Once)}
            # A step may quote a later one of the same loop, which is none in the first round.
            seen = known | {"round", *(["item"] if step.each else []), *(f"later {id}" for id in inner)}
            yield from _of_steps(step.steps, seen, workflow, repo)
            yield from (f"{where}.{fault}" for fault in _unknown("until", step.until, seen, True))
            known.update(inner)


def _of_names(step: Step, known: set[str]) -> Iterator[str]:
    has_items = isinstance(step, FanOut) and (step.each or step.count is not None)
    for_each = known | {"index", *(["item"] if has_items else [])}
    for key in (*_EXPRESSIONS, *_FOR_EACH, *_TEMPLATES):
        names = known if key in _EXPRESSIONS or not isinstance(step, FanOut) else for_each
        yield from _unknown(key, getattr(step, key, ""), names, key not in _TEMPLATES)
    if isinstance(step, kinds.Ask):
        for rule in step.require:
            yield from _unknown("require", rule, for_each | {"answer"}, True)


def _unknown(key: str, source: str, known: set[str], is_expression: bool) -> Iterator[str]:
    try:
        names = names_in(source, is_expression=is_expression) if source else set()
    except Fault as fault:
        yield f"{key}: {fault}"
        return
    for name in sorted(names):
        if known.isdisjoint([name, f"later {name}"]):
            hint = did_you_mean(name, (each for each in known if " " not in each))
            yield f"{key}: `{name}` is no input and no earlier step.{hint}"


def _of_numbers(step: Step, workflow: Workflow) -> Iterator[str]:
    for key, (low, high) in RANGES.items():
        number = getattr(step, key, None)
        if isinstance(number, str):
            named = workflow.inputs.get(number.removeprefix("inputs.")) if "." in number else None
            if not (named and type(named.default) is int):
                yield f'{key} must be a number, or "inputs.NAME" of an input whose default is a whole number.'
        elif number is not None and not (low if isinstance(step, Once) else 0) <= number <= high:
            yield f"{key} is {number}. Give a number from {low if isinstance(step, Once) else 0} to {high}."


def _of_passed_commands(step: Step, workflow: Workflow) -> Iterator[str]:
    """Only an input that is marked as a command waits for a person when a model gives it."""
    if isinstance(step, Include):
        texts = [f"inputs.{name}" for name, each in workflow.inputs.items() if not each.command]
        for name, each in step.workflow.inputs.items():
            if each.command and (given := step.inputs.get(name)) in texts:
                yield f"{step.use} runs its input {name!r} as a command, so {given} needs `command = true`"


def _of_meaning(step: Step, repo: Repo | None) -> Iterator[str]:
    if isinstance(step, FanOut) and step.each and step.count is not None:
        yield "it has both `each` and `count`"
    match step:
        case kinds.Ask():
            if not step.prompt.strip():
                yield "it has no `prompt`"
            if isinstance(step.answer, dict):
                yield from (f"answer: {said}" for said in [answers.why_unusable(step.answer)] if said)
            elif step.answer not in answers.NAMED:
                yield f"`answer` must be a table, or one of {', '.join(answers.NAMED)}"
            if (step.answer == "criteria") != bool(step.criteria):
                yield '`criteria` and answer = "criteria" go together'
        case kinds.Change():
            if not (step.prompt.strip() or step.start):
                yield "it needs a `prompt`, or a draft to merge as `start`"
            if repo:
                yield from _of_files(step.files, Paths(repo))
        case kinds.Command() if not step.run.strip():
            yield "its command is empty"
        case Include():
            own = step.workflow.inputs
            yield from (f"{step.use} has no input {name!r}" for name in step.inputs if name not in own)
            needed = (name for name, each in own.items() if each.default is None and name not in step.inputs)
            yield from (f"{step.use} needs the input {name!r}" for name in needed)


def _of_files(patterns: list[str], paths: Paths) -> Iterator[str]:
    for pattern in patterns:
        try:
            paths.in_git(pattern)
        except Refusal as refusal:
            yield refusal.message.rstrip(".")
