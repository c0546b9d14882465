"""The folders in which agent clients keep their conversations and logins, which they must write."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from swarm.sandbox.places import make_folder
from swarm.sandbox.sandbox import Sandbox


class ClientFolder(NamedTuple):
    variable: str  # replaces `base`
    base: str  # from the home folder
    name: str = ""
    settings: str = ""  # globs for the person's own files in it, which stay read-only
    writable: bool = True  # false for one that only has to exist


def _xdg_folders(name: str) -> list[ClientFolder]:
    return [
        ClientFolder("XDG_DATA_HOME", ".local/share", name),
        ClientFolder("XDG_STATE_HOME", ".local/state", name),
        ClientFolder("XDG_CACHE_HOME", ".cache", name),
        ClientFolder("XDG_CONFIG_HOME", ".config", name, writable=False),
    ]


_EXTENSIONS = "agents commands extensions hooks prompts rules skills/[!.]*"  # Codex writes skills/.system
INSTALLED = {"plugins", "local"}  # programs, which their client updates by itself

# Claude Code also rewrites ~/.claude.json, which holds the person's MCP servers. It works without doing so.
FOLDERS = {
    "opencode": _xdg_folders("opencode"),
    "claude": [
        ClientFolder(
            "CLAUDE_CONFIG_DIR",
            ".claude",
            settings="settings.json settings.local.json CLAUDE.md keybindings.json output-styles plugins "
            f"local {_EXTENSIONS}",
        )
    ],
    "codex": [
        ClientFolder(
            "CODEX_HOME",
            ".codex",
            settings=f"config.toml hooks.json AGENTS.md AGENTS.override.md {_EXTENSIONS}",
        )
    ],
    "gemini": [
        ClientFolder(
            "GEMINI_CLI_HOME",
            "",
            ".gemini",
            f"settings.json GEMINI.md trustedFolders.json policies {_EXTENSIONS}",
        )
    ],
    "qwen": [ClientFolder("QWEN_HOME", ".qwen", settings=f"QWEN.md trustedFolders.json {_EXTENSIONS}")],
    "copilot": [
        ClientFolder(
            "COPILOT_HOME", ".copilot", settings=f"mcp-config.json copilot-instructions.md {_EXTENSIONS}"
        )
    ],
    "cursor": [ClientFolder("CURSOR_CONFIG_DIR", ".cursor", settings=f"mcp.json hooks.json {_EXTENSIONS}")],
    "goose": _xdg_folders("goose"),
    "kimi": [
        ClientFolder("KIMI_CODE_HOME", ".kimi-code", settings=f"config.toml mcp.json AGENTS.md {_EXTENSIONS}")
    ],
    "kiro": [
        ClientFolder("KIRO_HOME", ".kiro", settings=f"settings steering {_EXTENSIONS}"),
        *_xdg_folders("kiro-cli")[:1],
    ],
    "aider": [ClientFolder("", ".aider")],
}


def for_client(sandbox: Sandbox, names: Iterable[str], variable: Callable[[str], str]) -> Sandbox:
    """Add the folders of each client that `names` mention, as `claude-agent-acp` mentions Claude Code.

    Args:
        variable: reads the environment that the client will get.
    """
    if sandbox.backend is None:
        return sandbox
    words = _words(names)
    for folder, path in folders_of(words, variable):
        make_folder(path)
        if folder.writable:
            sandbox = sandbox.allowing(path)
        if sandbox.backend != "landlock":  # `client_settings` says why
            sandbox = sandbox.protecting(
                *(found for name in folder.settings.split() for found in path.glob(name))
            )
    if "opencode" in words:
        _add_opencode_ignore_files(_home(variable), variable)
    own_sandboxes = {f"{client.upper()}_SANDBOX": "false" for client in words & {"gemini", "qwen"}}
    return replace(sandbox, variables={**sandbox.variables, **own_sandboxes})


def folders_of(names: Iterable[str], variable: Callable[[str], str]) -> list[tuple[ClientFolder, Path]]:
    folders = (folder for client in sorted(_words(names) & FOLDERS.keys()) for folder in FOLDERS[client])
    return [
        (each, Path(variable(each.variable) or _home(variable) / each.base, each.name)) for each in folders
    ]


def _words(names: Iterable[str]) -> set[str]:
    return {word for name in names for word in re.findall("[a-z]+", os.path.basename(name))}


def _home(variable: Callable[[str], str]) -> Path:
    return Path(variable("HOME") or Path.home())


def _add_opencode_ignore_files(home: Path, variable: Callable[[str], str]) -> None:
    """OpenCode adds this file to each of its config folders, and exits if one is mounted read-only."""
    config = Path(variable("XDG_CONFIG_HOME") or home / ".config", "opencode")
    for folder in (config, home / ".opencode", Path(variable("OPENCODE_CONFIG_DIR") or config)):
        with suppress(OSError), (folder / ".gitignore").open("x") as file:
            file.write("node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore")
