"""What a tool's signature and docstring say, for the surfaces that are built from them."""

import inspect
import re
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from hive.tool import Tool

AGENT_NAME = "agent_name"


class Parameter(NamedTuple):
    name: str
    type: Any  # without `| None`
    required: bool
    default: Any
    help: str


class Doc(NamedTuple):
    summary: str
    details: str
    args: dict[str, str]
    example: str


def doc_of(tool: Tool) -> Doc:
    text, _, example = inspect.cleandoc(tool.function.__doc__ or "").partition("\nExample:")
    text, _, listed = text.partition("\nArgs:")
    summary, _, details = text.partition("\n\n")
    names_and_texts = re.split(r"\n {4}(\w+): ", listed)[1:]
    args = {
        name: " ".join(said.split())
        for name, said in zip(names_and_texts[::2], names_and_texts[1::2], strict=True)
    }
    return Doc(" ".join(summary.split()), details.strip(), args, inspect.cleandoc(example))


def parameters_of(tool: Tool) -> list[Parameter]:
    """The arguments after the session, and `agent_name` for a tool that acts as an agent."""
    hints = get_type_hints(tool.function)
    helps = doc_of(tool).args
    found = []
    for name, declared in list(inspect.signature(tool.function).parameters.items())[1:]:
        required = declared.default is declared.empty
        default = None if required else declared.default
        found.append(Parameter(name, _without_none(hints[name]), required, default, helps.get(name, "")))
    if tool.acts and AGENT_NAME not in hints:
        found.append(Parameter(AGENT_NAME, str, False, None, "Act as this agent."))
    return found


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        members = [member for member in get_args(annotation) if member is not NoneType]
        return reduce(or_, members)
    return annotation
