"""What a client tells a hook. Claude Code and Codex share one format, and our OpenCode plugin speaks it."""

import json
import os
import re
from typing import Any

from hive.errors import Refusal

EDIT_TOOLS = ("edit", "write", "multiedit", "notebookedit", "patch", "apply_patch")
OUR_TOOL = r"(?:.*(?=swarmmail_)|(?:mcp__)?(?:hive)?swarm__?)((?:swarmmail|swarm|hive|memory|learning)_\w+)"
MAX_PATH = 4096  # no system can write a longer one
_PATCHED = r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$"


class HookEvent:
    def __init__(self, data: bytes) -> None:
        try:
            self._fields: dict[str, Any] = dict(json.loads(data))
            self.kind: str = self._fields["hook_event_name"].strip()
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise Refusal(
                "invalid",
                "`swarm hook` takes a JSON object with a `hook_event_name`. See `swarm hook --help`.",
            ) from None
        self.cwd = self.text("cwd").partition("\0")[0] or os.getcwd()
        self.tool = self.text("tool_name")[:200]
        given = self._fields.get("tool_input")
        self.input: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
        # A subagent in Claude Code has its parent's session id.
        self.conversation = "/".join(filter(None, (self.text("session_id"), self.text("agent_id"))))
        ours = re.fullmatch(OUR_TOOL, self.tool) if "swarm" in self.tool else None
        self.our_tool = ours[1] if ours else ""

    def text(self, field: str) -> str:
        return str(self._fields.get(field) or "")

    def argument(self, *names: str) -> str:
        """The first of these arguments that is text."""
        return next((value for name in names if isinstance(value := self.input.get(name), str)), "")

    def edited(self) -> list[str]:
        """The absolute paths that the tool is about to write, move or delete."""
        is_edit = self.tool.lower() in EDIT_TOOLS
        file = self.argument("file_path", "filePath", "notebook_path", "path") if is_edit else ""
        patch = self.argument("patchText", "patch", "command", "input")
        patches = not file and (is_edit or "apply_patch" in patch)  # Codex also patches through its shell
        named = [path.strip() for path in re.findall(_PATCHED, patch)] if patches else [file]
        possible = (path for path in named if 0 < len(path) <= MAX_PATH and "\0" not in path)
        return [os.path.join(self.cwd, os.path.expanduser(path)) for path in possible]
