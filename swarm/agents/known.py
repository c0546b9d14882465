"""The clients that need no configuration."""

import os
from typing import NamedTuple

from swarm.agents.base import AgentSpec, Protocol, Transport

HOST = "SWARM_CLIENT"  # set by `swarm setup` for a client that hides its environment from MCP servers


class Client(NamedTuple):
    protocol: Protocol
    command: tuple[str, ...]
    install: str  # the command that installs it
    signs: tuple[str, ...] = ()  # variables that it sets for the commands it runs
    mcp: Transport = "stdio"
    model_option: str = ""  # for an ACP agent that does not list its models by their plain names
    env: tuple[tuple[str, str], ...] = ()


_NPM = "npm install -g"

# In the order in which they are chosen.
CLIENTS = {
    "opencode": Client("opencode", ("opencode",), f"{_NPM} @opencode/cli", ("OPENCODE",)),
    "claude": Client("claude", ("claude",), f"{_NPM} @anthropic-ai/claude-code", ("CLAUDECODE",)),
    "codex": Client("codex", ("codex",), f"{_NPM} @openai/codex", ("CODEX_THREAD_ID", "CODEX_SANDBOX")),
    "gemini": Client("acp", ("gemini", "--acp"), f"{_NPM} @google/gemini-cli", ("GEMINI_CLI",)),
    "copilot": Client(
        "acp", ("copilot", "--acp"), f"{_NPM} @github/copilot", ("COPILOT_CLI",), "http", "--model"
    ),
    "qwen": Client(
        "acp",
        ("qwen", "--acp"),
        f"{_NPM} @qwen-code/qwen-code",
        ("QWEN_CODE",),
        model_option="--model",
        env=(("QWEN_CODE_LEGACY_MCP_BLOCKING", "1"),),  # Otherwise it asks the model before it has our tools.
    ),
    "cursor": Client(
        "acp", ("cursor-agent", "acp"), "curl -fsS https://cursor.com/install | bash", ("CURSOR_AGENT",)
    ),
    "kimi": Client("acp", ("kimi", "acp"), f"{_NPM} @moonshot-ai/kimi-code", ("KIMI_CODE_SESSION_ID",)),
    "kiro": Client("acp", ("kiro-cli", "acp"), "curl -fsSL https://cli.kiro.dev/install | bash"),
    "goose": Client("acp", ("goose", "acp"), "brew install block-goose-cli"),
    "aider": Client("aider", ("aider",), "uv tool install --python 3.12 aider-chat"),
}


def client_name(spec: AgentSpec) -> str:
    """Which of these an agent is, if any: one of the user's own may run the same program."""
    program = os.path.basename(spec.command[0]) if spec.command else ""
    running = (name for name, client in CLIENTS.items() if client.command[0] == program)
    name = next(running, spec.agent)
    return name if name in CLIENTS and CLIENTS[name].protocol == spec.protocol else ""


def inside_agent() -> str | None:
    """The agent client that started this process or one of its parents, as far as the environment tells."""
    signed = (name for name, client in CLIENTS.items() if any(map(os.environ.get, client.signs)))
    return os.environ.get(HOST) or next(signed, None)
