"""Codex, through `codex exec`."""

import hashlib
import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from hive.config import read_toml
from hive.errors import Refusal
from mail.hooks.install import client_hooks
from swarm.agents.base import SERVER, Usage
from swarm.agents.places import project_folder, user_folder
from swarm.agents.turn import MISSHAPEN, START_SECONDS, Event, Launch, Turn, text_of
from swarm.descendants import MARKS
from swarm.processes import own_command
from swarm.sandbox import Sandbox

_TOOLS = ("command_execution", "mcp_tool_call", "file_change", "web_search")
_POLL_SECONDS = 0.2
_SWITCHED_OFF = {"url": "http://unused.invalid", "enabled": False}
_WEBSOCKET = re.compile("websocket|wss?://", re.IGNORECASE)

# Codex's own limits are too short for several clients that start at once, and for a tool that waits or tests.
SERVER_SETTINGS = {
    "startup_timeout_sec": START_SECONDS,
    "tool_timeout_sec": 3600,
    "default_tools_approval_mode": "approve",  # or a call is cancelled when there is nobody to ask
}


class Adapter(Turn):
    def launch(self, scratch: Path) -> Launch:
        self._tools: set[str] = set()
        self._rollout: Path | None = None
        self._offset = 0
        self._excused = ""
        self._polled = 0.0
        self._on_websocket = False
        server = self.server | {
            "env": {},  # by name, since any user can read a command line
            "env_vars": [*self.identity, MARKS, "XDG_CONFIG_HOME", "XDG_STATE_HOME"],
            "enabled": self.writes,
            "required": True,
            **SERVER_SETTINGS,
        }
        own_sandbox = "workspace-write" if self.writes else "read-only"
        settings: dict[str, Any] = {
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access" if self.job.sandbox.backend else own_sandbox,
            f"mcp_servers.{SERVER}": server,
        }
        if self._has_remote_namesake():  # Codex would merge that entry with ours, and refuse the mixture
            settings |= {f"mcp_servers.{SERVER}": _SWITCHED_OFF, "mcp_servers.swarm": server}
        if self.writes:
            settings["hooks"] = _trusted(client_hooks("codex", own_command()))
        argv = [*self.spec.command, "exec", "--json", "--skip-git-repo-check"]
        argv += [part for key, value in settings.items() for part in ("-c", f"{key}={inline_toml(value)}")]
        argv += ["--model", self.spec.model] if self.spec.model else []
        argv += ["resume", self.earlier] if self.earlier else []
        return Launch([*argv, "-"], {}, self.prompt)

    @property
    def sandbox(self) -> Sandbox:
        """With its own sandbox off, nothing else keeps a planner from writing."""
        return super().sandbox if self.writes else super().sandbox.protecting(self.job.cwd)

    def _has_remote_namesake(self) -> bool:
        """Whether the user has given our server's name to one that runs elsewhere."""
        for folder in (project_folder("codex", self.job.cwd), user_folder("codex", self.inherited)):
            with suppress(Refusal, OSError, *MISSHAPEN):
                if "url" in read_toml(folder / "config.toml")["mcp_servers"][SERVER]:
                    return True
        return False

    def on_event(self, event: Event) -> None:
        match event["type"]:
            case "thread.started":
                self.joined(event["thread_id"])
            case "turn.started":
                self.phase = "thinking"
            case "item.started" | "item.completed":
                self._item(event["item"], done=event["type"] == "item.completed")
            case "error":  # may be a mere warning
                if retry := re.match(r"Reconnecting\.\.\. ?(\d+)?", event["message"]):
                    self._retry(int(retry[1] or 2), event["message"])
            case "turn.failed":
                self.error(event["error"]["message"])
            case "turn.completed":
                self.finished = True
                self._count(event["usage"])

    def on_error_line(self, line: str) -> None:
        self._on_websocket |= "failed to connect to Responses WebSocket" in line
        super().on_error_line(line)

    def _retry(self, attempt: int, message: str) -> None:
        """Only now do we know that it waits for the model. It does not say for how long."""
        self.phase = "asking"
        # Behind a proxy that bars WebSockets, it uses up its retries on them and then works over HTTPS.
        if not (self._on_websocket or _WEBSOCKET.search(message)):
            self.retrying(attempt, 0, message)

    def _item(self, item: Event, *, done: bool) -> None:
        if item["type"] == "error":  # a warning, such as that it has given up WebSockets
            self._on_websocket = False
            return
        self.answered, self.closing = True, item["type"] == "agent_message"
        if self.closing:
            self.text = text_of(item["text"])
        elif item["type"] in _TOOLS:
            if item["id"] not in self._tools:
                paths = " ".join(change["path"] for change in item.get("changes", []))
                self.act(item.get("tool") or ("edit" if paths else "run"), paths or item)
            (self._tools.discard if done else self._tools.add)(item["id"])
        self.phase = "working" if self._tools else "thinking"

    def _count(self, usage: Event) -> None:
        tokens = usage["input_tokens"] + usage["output_tokens"]  # the cached are part of the input
        if tokens > (self.conversation.total.tokens or 0):
            # A message excuses one more count, which is its own.
            self.closing, self._excused = self.closing and self._excused != self.text, self.text
            self.spent_in_all(Usage(tokens, None, usage["output_tokens"], usage["cached_input_tokens"]))

    def must_stop(self) -> bool:
        if time.monotonic() - self._polled > _POLL_SECONDS:
            self._read_rollout()
        return super().must_stop()

    def clean_up(self) -> None:
        self._read_rollout()

    def _read_rollout(self) -> None:
        """It prints usage only after a good turn, which is too late for a budget. Its session file has it."""
        self._polled = time.monotonic()
        if self._rollout is None and re.fullmatch(r"[\w-]+", self.conversation.id):
            sessions = user_folder("codex", self.inherited) / "sessions"
            self._rollout = next(sessions.glob(f"*/*/*/rollout-*{self.conversation.id}.jsonl"), None)
        if self._rollout is None:
            return
        with suppress(OSError), self._rollout.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self.alive()
                if b'"token_count"' in line:
                    with suppress(*MISSHAPEN):
                        self._count(json.loads(line)["payload"]["info"]["total_token_usage"])


def _trusted(hooks: dict[str, Any]) -> dict[str, Any]:
    """Our hooks with Codex's record of trust in exactly these. Its bypass flag would run anyone's."""
    state = {}
    for event, groups in hooks.items():
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", event).lower()
        for index, group in enumerate(groups):
            for place, hook in enumerate(group["hooks"]):
                identity = {**group, "event_name": name, "hooks": [{"async": False, "timeout": 600, **hook}]}
                text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
                digest = hashlib.sha256(text.encode()).hexdigest()
                state[f"/<session-flags>/config.toml:{name}:{index}:{place}"] = {
                    "trusted_hash": f"sha256:{digest}"
                }
    return {**hooks, "state": state}


def inline_toml(value: object) -> str:
    """A value on one line."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{inline_toml(key)}={inline_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(inline_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
