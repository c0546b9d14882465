"""What to give each client so that it calls `swarm hook`. `command` is the argv that starts Hiveswarm."""

import json
import shlex
from pathlib import Path
from typing import Any, Literal

from mail.hooks.news import LISTEN_SECONDS

PRE_COMMIT = "pre-commit"  # git's name for the hook, and the word after `swarm hook`

# The tools worth a process before they run: those that edit, and our own.
_WATCHED = "^(Edit|Write|MultiEdit|NotebookEdit|patch|apply_patch)$|swarm"


def opencode_plugin(command: list[str]) -> str:
    """The source of the plugin."""
    source = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
    source = source.replace("__WATCHED__", json.dumps(_WATCHED))
    return source.replace("__COMMAND__", json.dumps([*command, "hook", "opencode"]))


def client_hooks(client: Literal["claude", "codex"], command: list[str]) -> dict[str, Any]:
    """The value of "hooks" in the client's settings."""
    call = {"type": "command", "command": shlex.join([*command, "hook", client])}
    background = {"asyncRewake": True, "timeout": LISTEN_SECONDS + 60} if client == "claude" else {}
    watched = _WATCHED if client == "claude" else f"{_WATCHED}|^Bash$"  # Codex can patch through its shell
    return {
        "SessionStart": [{"matcher": "compact", "hooks": [call]}],
        "UserPromptSubmit": [{"hooks": [call]}],
        "PreToolUse": [{"matcher": watched, "hooks": [call]}],
        "PostToolUse": [{"matcher": ".*", "hooks": [call]}],
        "Stop": [{"hooks": [call | background]}],
    }


def pre_commit_line(command: list[str]) -> str:
    """The shell line of the commit guard. Where Hiveswarm is not installed, it lets the commit through."""
    guard = shlex.join([*command, "hook", PRE_COMMIT])
    return f"if command -v {shlex.quote(command[0])} >/dev/null; then {guard} || exit 1; fi"
