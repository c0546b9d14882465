"""The one path that a tool call takes, whichever surface it came through."""

import json
import os
from contextlib import AbstractContextManager
from typing import Any

from cli.signature import AGENT_NAME
from hive.errors import Refusal
from hive.session import Session, open_session
from hive.tool import Result, Tool

MAX_REQUEST_BYTES = 4_000_000
MAX_MCP_WAIT = 50  # seconds; clients drop a call after a minute
# These report or share outcomes. Their packages know nothing of runs, so the record is corrected here.
_AFTER_LOOKING_BACK = ("learning_report", "hive_sync")


def is_worker() -> bool:
    """Whether a runner started this process, or one of its parents."""
    return bool(os.environ.get("SWARM_WORKER"))


def is_remote() -> bool:
    """Whether this is a worker whose runner has the hive."""
    return bool(os.environ.get("SWARM_COORDINATOR"))


def require_own_hive() -> None:
    """Refuse in a run's workspace, where opening the hive would make a new and empty one."""
    if is_remote() or os.environ.get("SWARM_WORKSPACE"):
        step = "A worker has the tools that `swarm call` lists, such as `swarm hive query` and `swarm mail`."
        if not is_remote():  # a gate or a set-up command
            step = "Run it in your checkout, or in a scratch repository."
        raise Refusal("forbidden", f"This command does not work in a run's workspace. {step}")


def session_here() -> AbstractContextManager[Session]:
    require_own_hive()
    return open_session(".", os.environ.get("SWARM_AGENT") or None, fixed=is_worker())


def call_here(tool: Tool, arguments: dict[str, Any]) -> Result:
    """One call, on the hive that this process belongs to."""
    if is_remote():
        from swarm.gateway.client import CoordinatorClient

        return CoordinatorClient.from_environment().call(tool.name, arguments)
    with session_here() as session:
        return call(session, tool, arguments)


def with_short_wait(tool: Tool, arguments: dict[str, Any], status_wait: int = MAX_MCP_WAIT) -> dict[str, Any]:
    """The arguments, with no wait longer than an MCP client's patience."""
    if tool.wait not in arguments:
        return arguments
    limit = status_wait if tool.name == "swarm_status" else MAX_MCP_WAIT
    return arguments | {tool.wait: min(arguments[tool.wait], limit)}


def may_wait(tool: Tool, arguments: dict[str, Any]) -> bool:
    return tool.slow or bool(arguments.get(tool.wait))


def call(session: Session, tool: Tool, arguments: dict[str, Any]) -> Result:
    """Run a tool. For an agent the call is also a heartbeat, and its reply mentions unread mail."""
    caller = session.acting_as(arguments.get(AGENT_NAME))
    if AGENT_NAME not in tool.function.__annotations__:
        arguments = {name: value for name, value in arguments.items() if name != AGENT_NAME}
    if tool.name in _AFTER_LOOKING_BACK:
        from swarm.landing.earlier_runs import look_back

        look_back(session)
    if not caller.agent:
        result = tool.function(caller, **arguments)
    else:
        from mail.calls import call_as_agent

        result = call_as_agent(caller, tool, arguments)
    return tool.then(caller, result) if tool.then else result


def to_json(result: Result) -> str:
    return json.dumps(result, separators=(",", ":"), ensure_ascii=False)


class SharedConnection:
    """One MCP connection, which a client's subagents share: who is calling when a call gives no name."""

    def __init__(self) -> None:
        self.joined: dict[str, None] = {}  # the agents' names, in the order in which they joined

    def before(self, session: Session, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments to call with."""
        if tool.joins and self.joined and not arguments.get(AGENT_NAME):
            return arguments | {AGENT_NAME: _new_name()}  # it may be a subagent, which must not be its parent
        if tool.acts and not arguments.get(AGENT_NAME):
            if len(self.joined) > 1:  # a guess could give two agents the same file
                names = ", ".join(list(self.joined)[-10:])
                raise Refusal("ambiguous", f"Several agents use this connection ({names}). Pass agent_name.")
            # Whoever is on this connection is an agent, not the person whose name git has.
            session.agent = session.agent or _new_name()
        return arguments

    def after(self, session: Session, tool: Tool, result: Result) -> None:
        if tool.joins and not os.environ.get("SWARM_AGENT"):
            self.joined[result[AGENT_NAME]] = None
            session.agent = next(iter(self.joined))


def _new_name() -> str:
    return f"agent-{os.urandom(3).hex()}"
