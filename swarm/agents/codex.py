"""Codex, through `codex exec`."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from hive.config import read_toml
from hive.errors import Refusal
from mail.hooks.install import client_hooks
from swarm.agents.base import SERVER, TOOL_SECONDS, Usage
from swarm.agents.codex_profile import Profile
from swarm.agents.places import project_folder, user_folder
from swarm.agents.strict_schema import as_strict, without_nulls
from swarm.agents.turn import MISSHAPEN, START_SECONDS, ClientEvent, Launch, Turn, text_of
from swarm.descendants import MARKS
from swarm.processes import own_command
from swarm.sandbox import Sandbox

_TOOLS = ("command_execution", "mcp_tool_call", "file_change", "web_search")
_POLL_SECONDS = 0.2
_WEBSOCKET = re.compile("websocket|wss?://", re.IGNORECASE)
_RETRY_LOG = "codex_core::responses_retry"  # Only its log says how long it will wait before a retry.
_RETRY_DELAY = re.compile(rf"(?>.*?{_RETRY_LOG})(?>.*? delay=(\d+(?:\.\d+)?)s ).*http_status_code=(429|503)")

# Codex's own limits are too short for several clients that start at once, and for a tool that waits or tests.
SERVER_SETTINGS = {
    "startup_timeout_sec": START_SECONDS,
    "tool_timeout_sec": TOOL_SECONDS,
    "default_tools_approval_mode": "approve",  # or a call is cancelled when there is nobody to ask
}


class Adapter(Turn):
    bills_by_default = True
    takes_schema = True

    def launch(self, scratch: Path) -> Launch:
        self._tools: set[str] = set()
        self._rollout: Path | None = None
        self._offset = 0
        self._excused = ""
        self._polled = 0.0
        self._on_websocket = False
        self._has_used_tools = False
        server = self.server | {
            "env": {},  # by name, so that no value is written to a file
            "env_vars": [*self.identity, MARKS, "XDG_CONFIG_HOME", "XDG_STATE_HOME"],
            "enabled": self.writes,
            "required": True,
            **SERVER_SETTINGS,
        }
        settings: dict[str, Any] = {"approval_policy": "never", "mcp_servers": {SERVER: server}}
        settings["allow_login_shell"] = False  # a profile would take the workspace's packages off PATH
        if self.spec.effort:
            settings["model_reasoning_effort"] = self.spec.effort
        if namesake := self._namesake():
            settings["mcp_servers"] = {SERVER: namesake | {"enabled": False}, "swarm": server}
        if self.writes:
            settings["hooks"] = client_hooks("codex", own_command())
        self._profile = Profile(user_folder("codex", self.inherited))
        argv = [*self._profile.write(self.spec.command, settings), "exec", "--profile", self._profile.name]
        own_sandbox = "workspace-write" if self.writes else "read-only"
        argv += ["--sandbox", "danger-full-access" if self.request.sandbox.backend else own_sandbox]
        argv += ["--json", "--skip-git-repo-check"]
        argv += ["--model", self.spec.model] if self.spec.model else []
        if self.request.schema:
            (scratch / "schema.json").write_text(json.dumps(as_strict(self.request.schema)))
            argv += ["--output-schema", str(scratch / "schema.json")]
        argv += ["resume", self.earlier] if self.earlier else []
        env = {"RUST_LOG": f"{self.inherited('RUST_LOG') or 'error'},{_RETRY_LOG}=warn"}
        return Launch([*argv, "-"], env, self.prompt)

    @property
    def sandbox(self) -> Sandbox:
        """With its own sandbox off, nothing else keeps a planner from writing."""
        return super().sandbox if self.writes else super().sandbox.protecting(self.request.cwd)

    def schema_was_in_the_way(self) -> bool:
        """Some providers let a model call no tool under a schema. Only a reviewer can do without any."""
        if self.finished:
            return not self._has_used_tools and self.request.role != "reviewer"
        return super().schema_was_in_the_way()

    def _namesake(self) -> dict[str, Any]:
        """How to reach another server with our server's name, if its entry would spoil ours.

        Codex merges the two. The project's keys would win, and it refuses a mixture of a command and a URL.
        """
        project, user = project_folder("codex", self.request.cwd), user_folder("codex", self.inherited)
        for folder, key in ((project, "url"), (project, "command"), (user, "url")):
            with suppress(Refusal, OSError, *MISSHAPEN):
                return {key: read_toml(folder / "config.toml")["mcp_servers"][SERVER][key]}
        return {}

    def on_event(self, event: ClientEvent) -> None:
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
        if delay := _RETRY_DELAY.match(line):
            self.retrying(1, float(delay[1]), "The provider asks for a long wait.", int(delay[2]))
        super().on_error_line(line)

    def _retry(self, attempt: int, message: str) -> None:
        """Only now do we know that it waits for the model."""
        self.phase = "asking"
        # Behind a proxy that bars WebSockets, it uses up its retries on them and then works over HTTPS.
        if not (self._on_websocket or _WEBSOCKET.search(message)):
            self.retrying(attempt, 0, message)

    def _item(self, item: ClientEvent, *, done: bool) -> None:
        if item["type"] == "error":  # a warning, such as that it has given up WebSockets
            self._on_websocket = False
            return
        self.answered, self.closing = True, item["type"] == "agent_message"
        if self.closing:
            self.text = text_of(without_nulls(item["text"]) if self.request.schema else item["text"])
        elif item["type"] in _TOOLS:
            self._has_used_tools = True
            if item["id"] not in self._tools:
                paths = " ".join(change["path"] for change in item.get("changes", []))
                self.act(item.get("tool") or ("edit" if paths else "run"), paths or item)
            (self._tools.discard if done else self._tools.add)(item["id"])
        self.phase = "working" if self._tools else "thinking"

    def _count(self, usage: ClientEvent) -> None:
        tokens = usage["input_tokens"] + usage["output_tokens"]  # the cached are part of the input
        if tokens > (self.conversation.total.tokens or 0):
            # The first count after a message is its own. A second means that the turn goes on.
            self.closing, self._excused = self.closing and self._excused != self.text, self.text
            self.spent_in_all(Usage(tokens, None, usage["output_tokens"], usage["cached_input_tokens"]))

    def must_stop(self) -> bool:
        if time.monotonic() - self._polled > _POLL_SECONDS:
            self._read_rollout()
        return super().must_stop()

    def clean_up(self) -> None:
        self._profile.remove()
        self._read_rollout()
        self.spent(self.usage)  # The session file may only now have named the model, which has the price.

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
                if b'"token_count"' in line or b'"turn_context"' in line:
                    with suppress(*MISSHAPEN):
                        self._take_record(json.loads(line))

    def _take_record(self, record: ClientEvent) -> None:
        payload = record["payload"]
        if record["type"] == "turn_context":
            self.model = text_of(payload["model"])
            return
        if payload["info"]:
            self._count(payload["info"]["total_token_usage"])
        for window in filter(None, map(payload["rate_limits"].get, ("primary", "secondary"))):
            hours = window["window_minutes"] / 60
            name = f"{hours:g}-hour" if hours < 48 else f"{hours / 24:g}-day"
            self.note_quota(name, window["used_percent"] / 100, window["resets_at"])
