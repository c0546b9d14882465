"""A Jinja environment in which a template cannot take unbounded time or memory.

Jinja's sandbox limits what a template can reach, but not how much it does. Work is counted here and not
timed, so a template has the same result on every machine, and again when a run resumes.
"""

import re
from collections.abc import Callable, Iterator, Mapping, MappingView
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from inspect import unwrap
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

MAX_STEPS = 1_000_000  # turns of loops, calls, and items of the values that it makes
MAX_CHARACTERS = 20_000_000  # of all the text that it makes on its way
MAX_NUMBER_BITS = 10_000
MAX_TAGS = 5_000  # compiling is slow

# One call of these can make far more than it is given: by a number, by a text, or by a format's widths.
_PADDING = ("center", "ljust", "rjust", "zfill", "expandtabs", "indent", "tojson", "batch", "slice", "round")
_REPEATING = ("join", "replace")
_FORMATTING = ("format", "format_map")
_GLANCING = ("length", "count", "first", "last")  # other filters go through what they are given
_WEIGH = "weighed"


class _Budget:
    def __init__(self) -> None:
        self.steps, self.characters = MAX_STEPS, MAX_CHARACTERS


_budget: ContextVar[_Budget] = ContextVar("budget")


@contextmanager
def budget() -> Iterator[None]:
    """Everything that is compiled or rendered inside shares one budget."""
    token = _budget.set(_Budget())
    try:
        yield
    finally:
        _budget.reset(token)


class BoundedEnvironment(SandboxedEnvironment):
    """Use it, and its templates, inside `budget`."""

    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, filters: Mapping[str, Any] = {}) -> None:
        super().__init__(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        del self.globals["lipsum"]
        self.filters = {name: _counted(name, each) for name, each in (self.filters | dict(filters)).items()}
        # Jinja works out a filter of a constant while it compiles, unless the filter needs the context.
        self.filters[_WEIGH] = pass_context(lambda _, value: _weigh(value))

    def from_string(self, source: str | nodes.Template, *args: Any, **kwargs: Any) -> Template:
        if isinstance(source, str) and source.count("{{") + source.count("{%") > MAX_TAGS:
            raise TemplateSyntaxError(f"it has over {MAX_TAGS:,} tags", 1)
        tree = self.parse(source) if isinstance(source, str) else source
        return super().from_string(_Counting().visit(tree).set_environment(self), *args, **kwargs)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = [getattr(unwrap(function), "__self__", None), *args, *kwargs.values()]
        _expect(_growth(getattr(function, "__name__", ""), given))
        return _weigh(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            _expect(_growth("format", [left, *(right if isinstance(right, tuple) else [right])]))
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            _check_bits((left.bit_length() - 1) * right)
        elif operator == "*":
            for items, times in ((left, right), (right, left)):
                if isinstance(items, str | bytes | list | tuple) and isinstance(times, int):
                    _expect(len(items) * times)
        return _weigh(super().call_binop(context, operator, left, right))


class _Counting(NodeTransformer):
    """Has a template weigh what it prints, loops over, names and builds."""

    def visit_Output(self, node: nodes.Output) -> list[nodes.Node]:
        text = "".join(part.data for part in node.nodes if isinstance(part, nodes.TemplateData))
        parts = (self.visit(part) for part in node.nodes)
        node.nodes = [part if isinstance(part, nodes.TemplateData) else _weighed(part) for part in parts]
        return [nodes.ExprStmt(_weighed(nodes.Const(text))).set_lineno(node.lineno), node]

    def visit_For(self, node: nodes.For) -> nodes.For:
        self.generic_visit(node)
        node.iter = _weighed(node.iter)
        return node

    def visit_Assign(self, node: nodes.Assign) -> nodes.Assign:
        self.generic_visit(node)
        node.node = _weighed(node.node)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Concat:
        node.nodes = [_weighed(self.visit(part)) for part in node.nodes]
        return node


def _weighed(node: nodes.Node) -> nodes.Expr:
    return nodes.Filter(node, _WEIGH, [], [], None, None, lineno=node.lineno)


def _counted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def counted(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        if name not in _GLANCING:
            _spend(steps=sum(len(each) for each in given if isinstance(each, list | tuple | dict | range)))
        _expect(_growth(name, given))
        return _weigh(function(*args, **kwargs))

    return counted


def _growth(name: str, given: list[Any]) -> int:
    """About the most characters that a call with these arguments adds."""
    if name not in (*_PADDING, *_REPEATING, *_FORMATTING):
        return 0
    texts = [each for each in given if isinstance(each, str)] or [""]
    numbers = [abs(each) for each in given if isinstance(each, int)]
    if name in _FORMATTING:
        widths = re.findall(r"[%:][^\s\d%:]{0,3}(\d{1,18})", texts[0])
        return sum(map(int, widths)) + (sum(numbers) if re.search(r"\*|:.?.?\{", texts[0]) else 0)
    if name == "replace":
        return texts[0].count(texts[1]) * len(texts[2]) if texts[2:] else 0
    if name == "join":
        return len(texts[-1]) * sum(len(each) for each in given if isinstance(each, list | tuple | range))
    return (1 + texts[0].count("\n") + texts[0].count("\t")) * max(numbers, default=0)


def _weigh(value: Any) -> Any:
    """Count the value in full. A list that holds another twice is small, until it is printed."""
    _spend(steps=1)
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, str | bytes):
            _spend(characters=len(part))
        elif isinstance(part, int):
            _check_bits(part.bit_length())
        elif isinstance(part, list | tuple | dict | range | MappingView):
            _spend(steps=len(part))
            if isinstance(part, list | tuple | dict):
                pending += [*part, *part.values()] if isinstance(part, dict) else part
    return value


def _spend(steps: int = 0, characters: int = 0) -> None:
    left = _budget.get()
    left.steps -= steps
    left.characters -= characters
    if left.steps < 0:
        raise TemplateError(f"it takes over {MAX_STEPS:,} steps")
    _expect(0)


def _expect(characters: int) -> None:
    if characters > _budget.get().characters:
        raise TemplateError(f"it makes over {MAX_CHARACTERS:,} characters")


def _check_bits(bits: int) -> None:
    if bits > MAX_NUMBER_BITS:
        raise TemplateError(f"it makes a number of over {MAX_NUMBER_BITS:,} bits")
