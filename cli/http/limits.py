"""What a caller with a token may not do, though a process on this machine may."""

from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.tool import Tool


def as_itself(session: Session, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to call with. A fixed session ignores `agent_name`; these are the other ways round it."""
    if arguments.get("force"):
        step = f"Write to the holder, or ask a person to run `swarm {tool.command}`."
        raise Refusal("forbidden", f"A token gives no power over another agent's claim. {step}")
    return tool.with_token(session, arguments) if tool.with_token else arguments
