"""Codex, through `codex exec`."""

import hashlib
import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from mail.hooks.install import client_hooks
from swarm.agents.base import SERVER, Usage
from swarm.agents.places import user_folder
from swarm.agents.turn import START_SECONDS, Event, Launch, Turn
from swarm.processes import MARKS, own_command

_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens")  # the cached are part of the input
_TOOLS = ("command_execution", "mcp_tool_call", "file_change", "web_search")
_POLL_SECONDS = 0.2


class Adapter(Turn):
    def launch(self, scratch: Path) -> Launch:
        self._tools: set[str] = set()
        self._rollout: Path | None = None
        self._offset = 0
        self._excused = ""
        self._polled = 0.0
        server = self.server | {
            "env": {},  # by name, since any user can read a command line
            "env_vars": [*self.identity, MARKS, "XDG_CONFIG_HOME", "XDG_STATE_HOME"],
            "enabled": self.writes,
            "required": True,
            "startup_timeout_sec": START_SECONDS,
            "default_tools_approval_mode": "approve",
        }
        settings: dict[str, Any] = {
            "approval_policy": "never",
            "sandbox_mode": "workspace-write" if self.writes else "read-only",
            f"mcp_servers.{SERVER}": server,
        }
        if self.writes:
            settings["hooks"] = _trusted(client_hooks("codex", own_command()))
        argv = [*self.spec.command, "exec", "--json", "--skip-git-repo-check"]
        argv += [part for key, value in settings.items() for part in ("-c", f"{key}={inline_toml(value)}")]
        argv += ["--model", self.spec.model] if self.spec.model else []
        argv += ["resume", self.earlier[0]] if self.earlier else []
        return Launch([*argv, "-"], {}, self.prompt)

    def on_event(self, event: Event) -> None:
        match event["type"]:
            case "thread.started":
                if self.earlier[:1] != [event["thread_id"]]:
                    self.earlier = self.conversation = [event["thread_id"], "0", "0", "0"]
            case "turn.started":
                self.phase = "thinking"
            case "item.started" | "item.completed":
                self._item(event["item"], done=event["type"] == "item.completed")
            case "error":  # may be a mere warning
                if retry := re.match(r"Reconnecting\.\.\. ?(\d+)?", event["message"]):
                    self.retrying(int(retry[1] or 2), 0, event["message"])
            case "turn.failed":
                self.error(event["error"]["message"])
            case "turn.completed":
                self.finished = True
                self._count(event["usage"])

    def _item(self, item: Event, *, done: bool) -> None:
        self.closing = item["type"] == "agent_message"
        if self.closing:
            self.text = item["text"]
        elif item["type"] in _TOOLS:
            if item["id"] not in self._tools:
                paths = " ".join(change["path"] for change in item.get("changes", []))
                self.act(item.get("tool") or ("edit" if paths else "run"), paths or item)
            (self._tools.discard if done else self._tools.add)(item["id"])
            self.phase = "working" if self._tools else "thinking"

    def _count(self, usage: Event) -> None:
        """Its totals run from the start of the conversation."""
        fresh, output, cached = (
            usage[key] - int(n) for key, n in zip(_TOKENS, self.earlier[1:], strict=True)
        )
        if fresh + output > (self.usage.tokens or 0):
            self.conversation = [self.earlier[0], *(str(usage[key]) for key in _TOKENS)]
            # A message excuses one more count, which is its own.
            self.closing, self._excused = self.closing and self._excused != self.text, self.text
            self.spent(Usage(fresh + output, None, output, cached))

    def must_stop(self) -> bool:
        if time.monotonic() - self._polled > _POLL_SECONDS:
            self._read_rollout()
        return super().must_stop()

    def clean_up(self) -> None:
        self._read_rollout()

    def _read_rollout(self) -> None:
        """It prints usage only after a good turn, which is too late for a budget. Its session file has it."""
        self._polled = time.monotonic()
        if self._rollout is None and self.earlier:
            sessions = user_folder("codex", self.inherited) / "sessions"
            self._rollout = next(sessions.glob(f"*/*/*/rollout-*{self.earlier[0]}.jsonl"), None)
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
                    with suppress(ValueError, LookupError, TypeError):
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
