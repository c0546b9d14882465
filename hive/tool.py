"""Marking a function as a tool.

A tool is a typed function that takes a `Session` and returns a JSON object. Its MCP schema, `swarm call`,
its subcommand and its reference entry all derive from the function. In its docstring the first paragraph is
what a model reads; later ones, an `Args:` list and an `Example:` line are for people.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    from hive.session import Session

Arguments = dict[str, Any]
Result = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Result])

# worker: every role lists it. coordinator: that role and `all`. all: that role alone.
# people: a subcommand only, which no agent is offered.
Audience = Literal["worker", "coordinator", "all", "people"]


class Tool(NamedTuple):
    function: Callable[..., Result]
    command: str
    audience: Audience
    acts: bool
    slow: bool
    positional: tuple[str, ...] | None
    several: bool
    wait: str
    joins: bool
    closes: Callable[[Arguments], bool] | None
    with_token: "Callable[[Session, Arguments], Arguments] | None"
    then: "Callable[[Session, Result], Result] | None"

    @property
    def name(self) -> str:
        return self.function.__name__


TOOLS: dict[str, Tool] = {}


def tool(
    command: str,
    audience: Audience,
    *,
    acts: bool = False,
    slow: bool = False,
    positional: tuple[str, ...] | None = None,
    several: bool = False,
    wait: str = "",
    joins: bool = False,
    closes: Callable[[Arguments], bool] | None = None,
    with_token: "Callable[[Session, Arguments], Arguments] | None" = None,
    then: "Callable[[Session, Result], Result] | None" = None,
) -> Callable[[Function], Function]:
    """Register a tool.

    Args:
        command: its subcommand, such as "hive ready".
        audience: who is offered it.
        acts: it acts as an agent, so it takes `agent_name`.
        slow: it may wait or run other programs, so a server gives it a thread and a store of its own.
        positional: what the subcommand takes without an option name. By default, the required arguments.
        several: the subcommand takes several cells as `id`, and changes all of them or none.
        wait: the argument that gives the seconds to wait, which a server cuts to what its client allows.
        joins: it registers its caller as an agent, and replies with `agent_name`.
        closes: whether a call closes a cell. Closing an agent's last claim ends its reservations.
        with_token: checks that a caller with a token acts only for itself, and gives the arguments to use.
        then: starts in the background what the call has made possible, and gives the reply.
    """

    def register(function: Function) -> Function:
        TOOLS[function.__name__] = Tool(
            function,
            command,
            audience,
            acts,
            slow,
            positional,
            several,
            wait,
            joins,
            closes,
            with_token,
            then,
        )
        return function

    return register
