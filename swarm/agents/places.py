"""Where each client keeps its settings, and whether they already call our hooks."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

COMMAND = "hiveswarm"  # what client configs call, since other tools also install a `swarm`

CALLS_HOOK = re.compile(rf"{COMMAND}\W+hook")
_PROJECT_FOLDERS = {"opencode": ".opencode", "claude": ".claude", "codex": ".codex"}
HOOK_FILES = {"opencode": "plugins/hiveswarm.js", "claude": "settings.json", "codex": "hooks.json"}


def user_folder(client: str, variable: Callable[[str], str | None] = os.environ.get) -> Path:
    home = Path(variable("HOME") or Path.home())
    if client == "opencode":
        return Path(variable("XDG_CONFIG_HOME") or home / ".config") / "opencode"
    own = variable("CLAUDE_CONFIG_DIR" if client == "claude" else "CODEX_HOME")
    return Path(own or home / _PROJECT_FOLDERS[client])


def project_folder(client: str, root: Path) -> Path:
    return root / _PROJECT_FOLDERS[client]


def has_our_hooks(client: str, root: Path, variable: Callable[[str], str]) -> bool:
    """Whether `swarm setup` left working hooks where the client will find them: a second set would echo."""
    files = (
        folder / HOOK_FILES[client]
        for folder in (project_folder(client, root), user_folder(client, variable))
    )
    texts = (file.read_text("utf-8", "replace") for file in files if os.access(file, os.R_OK))
    on_path = shutil.which(COMMAND, path=variable("PATH"))
    return any(CALLS_HOOK.search(text) and (on_path or sys.executable in text) for text in texts)
