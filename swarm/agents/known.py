"""The clients that need no configuration."""

import os
from typing import NamedTuple

from swarm.agents.base import Protocol

HOST = "SWARM_CLIENT"  # set by `swarm setup` for a client that hides its environment from MCP servers


class Client(NamedTuple):
    protocol: Protocol
    command: tuple[str, ...]
    package: str  # on npm
    signs: tuple[str, ...]  # variables that it sets for the commands it runs


CLIENTS = {
    "opencode": Client("opencode", ("opencode",), "opencode-ai", ("OPENCODE",)),
    "claude": Client("claude", ("claude",), "@anthropic-ai/claude-code", ("CLAUDECODE",)),
    "codex": Client("codex", ("codex",), "@openai/codex", ("CODEX_THREAD_ID", "CODEX_SANDBOX")),
    "gemini": Client("acp", ("gemini", "--acp"), "@google/gemini-cli", ("GEMINI_CLI",)),
}


def inside_agent() -> str | None:
    """The agent client that started this process or one of its parents, as far as the environment tells."""
    signed = (name for name, client in CLIENTS.items() if any(map(os.environ.get, client.signs)))
    return os.environ.get(HOST) or next(signed, None)
