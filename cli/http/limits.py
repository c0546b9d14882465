"""What a caller with a token may not do, though a process on this machine may."""

from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.tool import Tool
from hive.tools import get_cell


def as_itself(session: Session, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to call with. A fixed session ignores `agent_name`; these are the other ways round it."""
    name = session.name
    if arguments.get("force"):
        step = f"Write to the holder, or ask a person to run `swarm {tool.command}`."
        raise Refusal("forbidden", f"A token gives no power over another agent's claim. {step}")
    if tool.name == "swarm_spawn_subtask":
        _require_own(
            name, arguments.get("worker"), "Leave worker out, or give that agent a token of its own."
        )
        return arguments | {"worker": name}
    if tool.name == "hive_update" and arguments.get("assignee"):
        status = arguments.get("status") or get_cell(session.store, arguments["id"])["status"]
        if status == "in_progress":  # whoever such a cell is assigned to holds its claim
            _require_own(name, arguments["assignee"], "Give status open, and let the assignee claim it.")
    return arguments


def _require_own(name: str, claimant: str | None, step: str) -> None:
    if claimant and claimant.strip().casefold() != name.casefold():
        raise Refusal("forbidden", f"Your token is {name}'s, and cannot claim a cell for another. {step}")
