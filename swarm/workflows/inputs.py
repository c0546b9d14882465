"""Giving a workflow the inputs of one run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hive.credentials import refuse_credentials
from hive.errors import Refusal, did_you_mean, require_range, require_text
from swarm.model.workflow import Include, Input, Loop, Step, Workflow
from swarm.workflows.catalog import option_of

MAX_TEXT = 50_000
RANGES = {
    **dict.fromkeys(("count", "voters", "limit"), (1, 64)),
    **dict.fromkeys(("rounds", "attempts", "replans"), (1, 100)),
    "at_least": (0, 64),
}


def with_inputs(workflow: Workflow, given: Mapping[str, Any]) -> Workflow:
    """A copy in which each input has a value, and each count is a number."""
    for name in given.keys() - workflow.inputs.keys():
        hint = did_you_mean(name, workflow.inputs)
        raise Refusal("invalid", f"{workflow.name} has no input {name!r}.{hint} Leave it out.")
    values = {name: _value(workflow, name, each, given.get(name)) for name, each in workflow.inputs.items()}
    return replace(workflow, given=values, steps=[_filled(step, values) for step in workflow.steps])


def _value(workflow: Workflow, name: str, wanted: Input, value: Any) -> Any:
    from pydantic import TypeAdapter, ValidationError

    option = option_of(name)
    if value is None and wanted.default is None:
        raise Refusal("invalid", f"{workflow.name} needs {option}. {wanted.help}".strip())
    if value is None:
        return wanted.default
    kind: Any = list[str] if isinstance(wanted.default, list) else type(wanted.default)
    try:
        value = TypeAdapter(str if wanted.default is None else kind).validate_python(value)
    except ValidationError as error:
        raise Refusal("invalid", f"{option}: {error.errors()[0]['msg']}.") from None
    text = "\n".join(value) if isinstance(value, list) else str(value)
    require_text(option, text, MAX_TEXT, blank=wanted.default is not None)
    refuse_credentials(text)
    return value


def _filled(step: Step, values: dict[str, Any]) -> Step:
    def passed_on(value: Any) -> Any:
        is_named = isinstance(value, str) and value.startswith("inputs.")
        return values.get(value.removeprefix("inputs."), value) if is_named else value

    changes: dict[str, Any] = {}
    for key, limits in RANGES.items():
        if isinstance(named := getattr(step, key, None), str):
            changes[key] = passed_on(named)
            require_range(option_of(named.removeprefix("inputs.")), changes[key], *limits)
    if isinstance(step, Loop):
        changes["steps"] = [_filled(each, values) for each in step.steps]
    elif isinstance(step, Include):
        changes["workflow"] = with_inputs(step.workflow, {k: passed_on(v) for k, v in step.inputs.items()})
    return replace(step, **changes)
