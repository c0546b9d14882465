"""What each client needs: our server, the slash commands, the agents and the hooks."""

import os
import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cli.hubs.clients import STATUS_WAIT, as_hub
from cli.hubs.table import HUBS
from cli.setup.codex_config import CodexConfig
from cli.setup.entries import MARK, ClientConfig, JsonFile, OwnFile
from cli.setup.formats import agent_file, client_folder, command_file
from hive.config import read_toml
from hive.errors import Refusal
from mail.hooks.install import client_hooks, opencode_plugin
from swarm.agents.base import SERVER, TOOL_SECONDS
from swarm.agents.codex import SERVER_SETTINGS
from swarm.agents.known import HOST
from swarm.agents.places import COMMAND, HOOK_FILES, user_folder
from swarm.agents.turn import START_SECONDS
from swarm.editing import files
from swarm.processes import own_command

_SERVE = ["mcp", "--role", "coordinator", "--status-wait", STATUS_WAIT]
_OPENCODE_BLANK = '{\n  "$schema": "https://opencode.ai/config.json"\n}\n'

# Codex hides its environment from a server, and the runner that ours starts needs this much of it.
_CODEX_PASSES = [
    *("CODEX_HOME", "CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "GEMINI_API_KEY"),
    *("CLAUDE_CONFIG_DIR", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "VIRTUAL_ENV"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "SWARM_AGENT", "SWARM_WORKER"),
]


def command_for_configs() -> list[str]:
    """Our name, which works on a teammate's machine too. If that is not on PATH, the path that works here."""
    return [COMMAND] if shutil.which(COMMAND) else own_command()


def entries_for(client: str, root: Path | None) -> list[ClientConfig]:
    """`root` is the project, or None for all of the user's projects."""
    folder = client_folder(client, root)
    return [*_CLIENTS[client](folder, root, command_for_configs()), *_definitions(client, root)]


def _definitions(client: str, root: Path | None) -> Iterator[ClientConfig]:
    mark = f"# {MARK}\n"
    for name, given in _prompts("commands"):
        path, text = command_file(client, root, name, given, mark)
        yield OwnFile(path, text)
        if client == "codex":
            # However short the user's own wait for servers, Codex waits for one that a skill depends on.
            needs = f"{mark}dependencies:\n  tools:\n    - type: mcp\n      value: {SERVER}\n"
            yield OwnFile(path.parent / "agents" / "openai.yaml", needs)
    for name, given in _prompts("agents"):
        yield OwnFile(*agent_file(client, root, name, given, mark))


def _opencode(folder: Path, root: Path | None, command: list[str]) -> Iterator[ClientConfig]:
    configs = [(root or folder) / f"opencode.{kind}" for kind in ("jsonc", "json")]
    texts = {file: text for file in configs if (text := files.read(file, JsonFile.max_bytes)) is not None}
    set_up = [file for file, text in texts.items() if f'"{SERVER}"'.encode() in text]
    server: dict[str, Any] = {
        "type": "local",
        "command": [*command, *_SERVE],
        "timeout": START_SECONDS * 1000,
        # Otherwise version 2 has the model search for our tools and call them from a script.
        "codemode": False,
    }
    yield JsonFile([*set_up, *texts, configs[1]][0], "mcp", server, blank=_OPENCODE_BLANK)
    yield OwnFile(folder / HOOK_FILES["opencode"], f"// {MARK}\n{opencode_plugin(command)}")


def _claude(folder: Path, root: Path | None, command: list[str]) -> Iterator[ClientConfig]:
    own_file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    server = {"type": "stdio", "command": command[0], "args": [*command[1:], *_SERVE]}
    timeout = {"timeout": TOOL_SECONDS * 1000}  # It outranks a shorter MCP_TOOL_TIMEOUT of the user's.
    yield JsonFile(root / ".mcp.json" if root else own_file, "mcpServers", server | timeout)
    enabled = "enabledMcpjsonServers" if root else ""
    yield JsonFile(folder / HOOK_FILES["claude"], hooks=client_hooks("claude", command), listed_in=enabled)


def _codex(folder: Path, root: Path | None, command: list[str]) -> Iterator[ClientConfig]:
    server = {
        "command": command[0],
        "args": [*command[1:], *_SERVE],
        **SERVER_SETTINGS,
        "env_vars": [*_CODEX_PASSES, *_codex_provider_keys()],
        "env": {HOST: "codex"},
    }
    yield CodexConfig(folder / "config.toml", server)
    yield JsonFile(folder / HOOK_FILES["codex"], hooks=client_hooks("codex", command))


def _codex_provider_keys() -> list[str]:
    with suppress(Refusal, OSError, AttributeError):
        providers = read_toml(user_folder("codex") / "config.toml").get("model_providers", {})
        return [key for provider in providers.values() if isinstance(key := provider.get("env_key"), str)]
    return []


def _prompts(kind: str) -> list[tuple[str, dict[str, Any]]]:
    text = Path(__file__).with_name("prompts.toml").read_text(encoding="utf-8")
    table = tomllib.loads(text.replace("$STATUS_WAIT", STATUS_WAIT))
    program = command_for_configs()
    return [(name, as_hub(name, own, program) if name in HUBS else own) for name, own in table[kind].items()]


_CLIENTS: dict[str, Callable[[Path, Path | None, list[str]], Iterator[ClientConfig]]] = {
    "opencode": _opencode,
    "claude": _claude,
    "codex": _codex,
}
