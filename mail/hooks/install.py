"""What to give each client so that it calls `swarm hook`. `command` is the argv that starts Hiveswarm."""

import json
import re
import shlex
from pathlib import Path
from typing import Any, Literal

from mail.hooks.news import LISTEN_SECONDS

PRE_COMMIT = "pre-commit"  # git's name for the hook, and the word after `swarm hook`

# The tools worth a process before they run: those that edit, and our own.
_WATCHED = "^(Edit|Write|MultiEdit|NotebookEdit|patch|apply_patch)$|swarm"
_OUR_CALL = re.compile(r"(?:.* -P -m )?hiveswarm hook (?:claude|codex)")


def hook_call(client: str, command: list[str]) -> list[str] | str:
    """As the client takes it: our plugin has arguments, and the others have a line for the shell."""
    argv = [*command, "hook", client]
    return argv if client == "opencode" else shlex.join(argv)


def is_our_hook(hook: object) -> bool:
    """Whether it is one from `client_hooks`, of any installation, and not one that only mentions us."""
    return isinstance(hook, dict) and bool(_OUR_CALL.fullmatch(str(hook.get("command"))))


def opencode_plugin(command: list[str]) -> str:
    """The source of the plugin."""
    source = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
    source = source.replace("__WATCHED__", json.dumps(_WATCHED))
    return source.replace("__COMMAND__", json.dumps(hook_call("opencode", command), ensure_ascii=False))


def client_hooks(client: Literal["claude", "codex"], command: list[str]) -> dict[str, Any]:
    """The value of "hooks" in the client's settings."""
    call = {"type": "command", "command": hook_call(client, command)}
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
