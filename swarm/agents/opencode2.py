"""OpenCode 2, whose `opencode run` has other options, permissions, plugins and errors than version 1."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any

from hive.config import merge
from hive.errors import Refusal
from swarm.agents import opencode
from swarm.agents.base import SERVER
from swarm.agents.places import opencode_data_folder
from swarm.agents.turn import START_SECONDS, ClientEvent, Launch

# Nobody answers a question, and the work is in this folder.
_HEADLESS = ("question", "opencode_session_move", "opencode_worktree_*", "external_directory")
# The watch plugin also takes away whatever else the user has installed.
_NOT_READING = ("edit", "shell", "subagent", "execute", "webfetch", "websearch")
_USAGE_LIMITS = ("provider.chatgpt-limit", "provider.go-limit", "provider.free-limit")


class Adapter(opencode.Adapter):
    def launch(self, scratch: Path) -> Launch:
        # The background service would run the turn with another environment, outside the sandbox.
        # The watch plugin's events reach us only with --print-logs.
        argv = [*self.spec.command, "run", "--standalone", "--print-logs", "--format", "json"]
        model, effort = self.spec.model, self.spec.effort
        if effort and not model:
            raise Refusal("invalid", "OpenCode 2 takes an effort only with a model. Name one in the tier.")
        argv += ["--agent", "build", *self._options(f"{model}#{effort}" if effort else model)]
        env = {opencode.CONFIG: json.dumps(self._config(scratch)), "OPENCODE_LOG_LEVEL": "ERROR"}
        return Launch(argv, env, self.prompt)

    def _config(self, scratch: Path) -> dict[str, Any]:
        theirs = self._their_config()
        options = {
            "writes": self.writes,
            "resumed": self.earlier,
            "directory": os.path.realpath(self.request.cwd),
            "server": SERVER,
        }
        watch = {"package": str(opencode.WATCH_PLUGINS), "options": options}
        hooks = [str(plugin.parent) for plugin in self._hook_plugins(scratch)]
        server = {
            "type": "local",
            "command": [self.server["command"], *self.server["args"]],
            "environment": self.identity,
            "disabled": not self.writes,
            "codemode": False,  # Otherwise the model has to search for our tools and call them from a script.
            "timeout": dict.fromkeys(("startup", "catalog", "execution"), START_SECONDS * 1000),
        }
        denied = _HEADLESS if self.writes else _HEADLESS + _NOT_READING
        rules = [{"action": action, "resource": "*", "effect": "deny"} for action in denied]
        long_outputs = opencode_data_folder(self.inherited) / "tool-output" / "*"
        rules.append({"action": "external_directory", "resource": str(long_outputs), "effect": "allow"})
        ours = {
            "update": "disable",
            "snapshots": False,  # The runner's commits are the undo.
            "plugins": [*theirs.get("plugins", []), watch, *hooks],
            "mcp": {"servers": {SERVER: server}},
            "permissions": [*theirs.get("permissions", []), *rules],  # These also bind its subagents.
            "agents": {"build": {"permissions": rules}},  # The user's rules for one agent come after those.
        }
        return merge(theirs, ours)

    def on_event(self, event: ClientEvent) -> None:
        match event["type"]:
            case "step_start":  # It tells of this even when the request has failed.
                self.joined(event["sessionID"])
                self.finished = False
            case "phase":
                self.phase = event["phase"]
                self.answered |= self.phase != "asking"
                self.closing &= self.phase != "asking"
            case "spent":
                self.closing = event.get("finish") == "stop"
                self._count(event)
            case "step_finish":  # The plugin knows a step by its message.
                self.answering()
                super().on_event(event | {"part": event["part"] | {"id": event["part"]["messageID"]}})
            case "retry":
                error = event["error"]
                wait = error.get("retryAfterMs", event["wait"]) / 1000
                self.retrying(event["attempt"], wait, error["message"], error.get("status"))
            case "error":
                self._fail(event["error"]["type"], event["error"])
            case _:
                super().on_event(event)

    def on_exit(self, code: int) -> None:
        """It may exit before it has printed its error event, and then only its log names the cause."""
        log = "\n".join(self._said)
        if not self.finished and (
            found := re.search(r'Failed to drain Session" cause="AI\.Error: (.*?)\\n', log)
        ):
            self.error(found[1], 401 if "AI.Error.Authentication" in log else None)
        super().on_exit(code)

    def _fail(self, name: str, data: ClientEvent) -> None:
        message = data["message"]
        self._note_lock(message if name == "unknown" else "")
        if name == "provider.no-route":
            self.phase = "asking"  # The client did start, so starting afresh would not help.
            self.conclude("provider_fault", f"{message}. Check that `opencode models` lists the model.")
        elif name.startswith("provider."):
            if name in _USAGE_LIMITS:  # It does not retry these.
                wait = data.get("retryAfterMs")
                self.limited(time.time() + wait / 1000 if wait else None)
            self.error(message, data.get("status"))
        elif self.phase == "starting":
            self.conclude("client_fault", self.last_words(f"{self.spec.label} could not start: {message}"))
        else:
            self.conclude("failed", message)
