"""The Jinja templates and expressions of workflow files. They see only the values that they are given."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from swarm.planning import graph
from swarm.workflows.filters import FILTERS, TESTS

if TYPE_CHECKING:
    from jinja2 import Environment, Template

Values = Mapping[str, Any]
_MEASURES = re.compile(r"(?<![a-z])(bench|scor|eval|measur|perf|fitness|test)", re.IGNORECASE)


class Fault(Exception):
    """A template or an expression cannot be used."""


class ShellCode(str):
    """A person's own command. Any other value in a command is only ever text."""


def render(template: str, values: Values) -> str:
    with _reporting(template):
        return _template(template).render(values).strip()


def evaluate(expression: str, values: Values) -> Any:
    """As plain data, which can be stored."""
    with _reporting(expression):
        return json.loads(json.dumps(_expression(expression)(values), default=list))


def render_command(template: str, values: Values) -> str:
    """Values reach the command as variables, so that no quoting in the template can make code of them."""
    assignments: list[str] = []

    def as_variable(value: object) -> str:
        if isinstance(value, ShellCode):
            return value
        name, text = f"SWARM_VALUE_{len(assignments)}", str(value).replace("\0", "")
        assignments.append(f"{name}={shlex.quote(text)}; ")
        return f'${{{name}+"${name}"}}'  # one word, inside double quotes or outside them

    with _reporting(template):
        command = _environment().overlay(finalize=as_variable).from_string(template).render(values)
    return "".join(assignments) + command.strip()


def names_in(source: str, *, is_expression: bool = False) -> set[str]:
    """The values that it needs. Each input is also there, as `inputs.NAME`."""
    from jinja2 import meta, nodes

    with _reporting(source):
        (_expression if is_expression else _template)(source)
        tree = _environment().parse(f"{{{{ {source} }}}}" if is_expression else source)
        inputs = (each for each in tree.find_all(nodes.Getattr) if getattr(each.node, "name", "") == "inputs")
        return meta.find_undeclared_variables(tree) | {f"inputs.{each.attr}" for each in inputs}


def _waves(plan: Values) -> list[list[Values]]:
    """A plan's subtasks in groups, each of which depends only on earlier groups."""
    subtasks = [{"description": "", "files": []} | each for each in plan["subtasks"]]
    needs = [each.get("dependencies", []) for each in subtasks]
    levels = graph.batches(needs, [each.get("batch") for each in subtasks], by_depth=True)
    return [
        [each for each, own in zip(subtasks, levels, strict=True) if own == at] for at in sorted({*levels})
    ]


def _measuring_files(command: str) -> list[str]:
    """The words of a command that look like the path of a benchmark, and not of the program under it."""
    return [word for word in re.findall(r"[\w./-]+", command) if _MEASURES.search(word)]


@contextmanager
def _reporting(source: str) -> Iterator[None]:
    from swarm.prompts.bounded import budget

    try:
        with budget():
            yield
    except Exception as error:  # Jinja passes on whatever a filter or Python's compiler raises
        raise Fault(f"`{' '.join(source.split())[:80]}`: {str(error).rstrip('.')}.") from None


@cache
def _template(source: str) -> "Template":
    return _environment().from_string(source)


@cache
def _expression(source: str) -> Callable[[Values], Any]:
    return _environment().compile_expression(source, undefined_to_none=False)


@cache
def _environment() -> "Environment":
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    from swarm.prompts.bounded import BoundedEnvironment

    class KeysFirst(BoundedEnvironment, ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            """An answer may have a key such as `items` or `values`."""
            is_key = isinstance(obj, dict) and attribute in obj
            return obj[attribute] if is_key else super().getattr(obj, attribute)

    environment = KeysFirst({"waves": _waves, "measuring_files": _measuring_files, **FILTERS})
    environment.tests |= TESTS
    return environment
