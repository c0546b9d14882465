"""Which agent a conversation in a client is.

A hook knows the conversation and the MCP server knows the agent's name, but neither knows the other. So the
hook watches our own tools go by, and remembers the name that each conversation gives.
"""

import os
import re
import zlib

from hive.store import Store
from mail import agents
from mail.hooks.events import HookEvent
from mail.schema import tables

# What a client puts in the environment of an agent's shell. Our plugin sets the first, in OpenCode 1.
SHELL_VARIABLES = ("SWARM_CONVERSATION", "OPENCODE_SESSION_ID", "CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID")

_AS_A_WORKER = ("hive_start", "swarm_progress", "swarm_checkpoint", "swarm_complete")
_SHELL_ACTS = r"swarm\s+(?:mail\s+(?:init|reserve)|hive\s+start|call\s+swarmmail_(?:init|reserve))\b"
_SHELL_NAME = (
    r"""(?:--as[ =]|--agent-name[ =]|SWARM_AGENT=|mail init |agent_name"\s*:)\s*["']?(\w[\w./@-]*)"""
)
_REPLIED_NAME = r"""(?:agent_name|assignee)\\*["']:\s*\\*["']([^"\\]+)\\*["']"""


class HookConversation:
    def __init__(self, store: Store, id: str) -> None:
        self.store = store
        self.id = id
        self.own_name = f"agent-{zlib.crc32(id.encode()):08x}"  # until it gives one

    def get(self, column: str) -> str | float | None:
        query = f"SELECT {column} FROM mail_conversations WHERE id = ?"
        row = tables(self.store).execute(query, (self.id,)).fetchone()
        return row[0] if row else None

    def number(self, column: str) -> float:
        return float(self.get(column) or 0)

    def set(self, **values: str | float | None) -> None:
        updates = ", ".join(f"{column} = :{column}" for column in values)
        tables(self.store).execute(
            f"""INSERT INTO mail_conversations (id, {", ".join(values)}) VALUES (:id, :{", :".join(values)})
            ON CONFLICT DO UPDATE SET {updates}""",
            values | {"id": self.id},
        )

    @property
    def name(self) -> str:
        started_as = os.environ.get("SWARM_AGENT")
        if started_as and os.environ.get("SWARM_WORKER"):
            return started_as
        return str(self.get("agent") or started_as or self.own_name)

    @property
    def names(self) -> list[str]:
        """Whose holds are its own. It may have reserved before it gave a name."""
        return [self.name, self.own_name, str(self.get("former") or "")]

    def learn_name(self, event: HookEvent) -> None:
        """`swarmmail_init` names a conversation. Failing that, the first name it acts under does."""
        name, command = "", event.argument("command")
        if event.our_tool.startswith("swarmmail_") or event.our_tool in _AS_A_WORKER:
            name = event.argument("agent_name")
            if not name and event.our_tool in ("swarmmail_init", "swarmmail_reserve", "hive_start"):
                name = _found(_REPLIED_NAME, event.text("tool_response"))
        elif "swarm" in command and re.search(_SHELL_ACTS, command):
            name = _found(_SHELL_NAME, command)
        # A refused call registers nothing, and names nothing.
        known = agents.find(self.store, name) if name and name != self.own_name else None
        renames = event.our_tool == "swarmmail_init" or "mail init" in command
        if known and self.id and (renames or not self.get("agent")):
            before = str(self.get("agent") or "")
            self.set(agent=known["name"], **({"former": before} if before.startswith("agent-") else {}))


def names_in_shell(store: Store) -> list[str]:
    """The agents that may be behind this process, going by its environment."""
    query = "SELECT id FROM mail_conversations WHERE id BETWEEN ?1 || '/' AND ?1 || '0'"
    ids = [id for variable in SHELL_VARIABLES if (id := os.environ.get(variable))]
    ids += [row[0] for id in ids for row in tables(store).execute(query, (id,))]  # their subagents
    names = [name for id in ids for name in HookConversation(store, id).names]
    return [*names, os.environ.get("SWARM_AGENT") or store.repo.user]


def _found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else ""
