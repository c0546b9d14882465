"""Where each client keeps its settings, and whether they already call our hooks."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

COMMAND = "hiveswarm"  # what client configs call, since other tools also install a `swarm`

_PROJECT_FOLDERS = {"opencode": ".opencode", "claude": ".claude", "codex": ".codex"}
HOOK_FILES = {"opencode": "plugins/hiveswarm.js", "claude": "settings.json", "codex": "hooks.json"}


def user_folder(client: str, variable: Callable[[str], str | None] = os.environ.get) -> Path:
    home = Path(variable("HOME") or Path.home())
    if client == "opencode":
        return Path(variable("XDG_CONFIG_HOME") or home / ".config") / "opencode"
    own = variable("CLAUDE_CONFIG_DIR" if client == "claude" else "CODEX_HOME")
    return Path(own or home / _PROJECT_FOLDERS[client])


def opencode_data_folder(variable: Callable[[str], str]) -> Path:
    return Path(variable("XDG_DATA_HOME") or Path(variable("HOME"), ".local", "share")) / "opencode"


def project_folder(client: str, root: Path) -> Path:
    return root / _PROJECT_FOLDERS[client]


def has_our_hooks(client: str, root: Path, variable: Callable[[str], str]) -> bool:
    """Whether `swarm setup` left working hooks where the client will find them: a second set would echo."""
    from mail.hooks.install import hook_call, opencode_plugin
    from swarm.processes import own_command

    working = [own_command(), *([[COMMAND]] if shutil.which(COMMAND, path=variable("PATH")) else [])]
    if client == "opencode":
        # The whole plugin must match, since version 2 cannot load one that an earlier set-up wrote.
        calls = list(map(opencode_plugin, working))
    else:
        calls = [json.dumps(hook_call(client, command), ensure_ascii=False) for command in working]
    folders = project_folder(client, root), user_folder(client, variable)
    files = [file for folder in folders if os.path.isfile(file := folder / HOOK_FILES[client])]
    texts = [file.read_text("utf-8", "replace") for file in files if os.access(file, os.R_OK)]
    return any(call in text for call in calls for text in texts)
