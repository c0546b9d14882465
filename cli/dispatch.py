"""The one path that a tool call takes, whichever surface it came through."""

import json
import os
from contextlib import AbstractContextManager
from typing import Any

from cli.signature import AGENT_NAME
from hive.session import Session, open_session
from hive.tool import Result, Tool

MOST_REQUEST_BYTES = 4_000_000


def is_worker() -> bool:
    """Whether a runner started this process, or one of its parents."""
    return bool(os.environ.get("SWARM_WORKER"))


def session_here() -> AbstractContextManager[Session]:
    return open_session(".", os.environ.get("SWARM_AGENT") or None, fixed=is_worker())


def call(session: Session, tool: Tool, arguments: dict[str, Any]) -> Result:
    caller = session.acting_as(arguments.get(AGENT_NAME))
    if AGENT_NAME not in tool.function.__annotations__:
        arguments = {name: value for name, value in arguments.items() if name != AGENT_NAME}
    return tool.function(caller, **arguments)


def to_json(result: Result) -> str:
    return json.dumps(result, separators=(",", ":"), ensure_ascii=False)
