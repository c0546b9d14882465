"""OpenCode 1, through `opencode run`."""

import json
import platform
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from hive.config import merge
from hive.errors import Refusal
from mail.hooks.install import opencode_plugin
from swarm.agents.base import SERVER, AgentSpec, OnAction, TurnRequest, Usage
from swarm.agents.places import has_our_hooks
from swarm.agents.turn import MAX_TEXT, START_SECONDS, ClientEvent, Launch, Turn, text_of
from swarm.editing import jsonc
from swarm.processes import Exit, own_command

AGENT = "hiveswarm-headless"  # the watch plugin knows it too
CONFIG = "OPENCODE_CONFIG_CONTENT"
WATCH_PLUGINS = Path(__file__).with_name("opencode_watch")

_READ = {
    "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
    **dict.fromkeys(("glob", "grep", "list"), "allow"),
}
_CONFINED = {"external_directory": "deny"}
_READ_ONLY = {"*": "deny", **_READ}
_WORKER = {**_READ, "edit": "allow", f"{SERVER}_*": "allow", **_CONFINED}

# OpenCode starts a config file so if it names no schema. In a worktree that would pass for the worker's edit.
_SCHEMA_LINE = b'{\n  "$schema": "https://opencode.ai/config.json",'
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")  # what that replaces
_CONFIG_FILES = [f"{folder}opencode.{kind}" for folder in ("", ".opencode/") for kind in ("json", "jsonc")]

# All of a user's instances share one SQLite file. Its first starts race to create it, and any can lock it.
_LOCKED = re.compile("database is locked|SQLITE_BUSY|CREATE TABLE|Failed query:|Failed to execute statement")
_CARRY_ON = "You were interrupted. Carry on from where you were."


class Adapter(Turn):
    heartbeat = b'{"type":"phase"'

    def __init__(self, spec: AgentSpec, request: TurnRequest, on_action: OnAction) -> None:
        super().__init__(spec, request, on_action)
        self._steps: set[str] = set()
        self._message = ""
        self._is_locked = False
        self._openings: dict[Path, bytes] = {}

    def launch(self, scratch: Path) -> Launch:
        self._free_dead_locks()
        texts = {
            file: file.read_bytes() for name in _CONFIG_FILES if (file := self.request.cwd / name).is_file()
        }
        self._openings = {
            file: opening[0]
            for file, text in texts.items()
            if b"$schema" not in text and (opening := _OPENING.match(text))
        }

        argv = [
            *self.spec.command,
            "run",
            "--format",
            "json",
            "--dir",
            str(self.request.cwd),
            "--agent",
            AGENT,
        ]
        argv += self._options(self.spec.model)
        argv += ["--variant", self.spec.effort] if self.spec.effort else []
        env = {CONFIG: json.dumps(self._config(scratch))}
        if not self.inherited("npm_config_offline"):
            # Before it loads a plugin, it waits for an npm install in every config folder, for over a minute
            # when there is no network. Our plugins need none, and the first one lifts this again.
            env |= {"npm_config_offline": "true", "SWARM_RESTORE_ONLINE": "1"}
        return Launch(argv, env, self.prompt)

    def _options(self, model: str | None) -> list[str]:
        # With a title, it spends no request on making one up.
        session = (
            ["--session", self.earlier] if self.earlier else ["--title", f"Hiveswarm {self.request.name}"]
        )
        return ["--model", model, *session] if model else session

    def _their_config(self) -> dict[str, Any]:
        try:
            theirs = dict(jsonc.get(self.inherited(CONFIG) or "{}", ()))
            if not all(isinstance(theirs.get(key, []), list) for key in ("plugin", "plugins", "permissions")):
                raise TypeError("plugins and permissions must be lists")
        except (ValueError, TypeError) as error:
            raise Refusal("invalid", f"{CONFIG} is not a valid config ({error}). Fix or unset it.") from None
        return theirs

    def _hook_plugins(self, scratch: Path) -> list[Path]:
        """The plugin that calls our hooks, unless the turn needs none or set-up has installed it."""
        if not self.writes or has_our_hooks("opencode", self.request.cwd, self.inherited):
            return []
        plugin = scratch / "hiveswarm" / "index.js"
        plugin.parent.mkdir()
        plugin.write_text(opencode_plugin(own_command()), encoding="utf-8")
        return [plugin]

    def _config(self, scratch: Path) -> dict[str, Any]:
        theirs = self._their_config()
        plugins = [WATCH_PLUGINS / "version1.js", *self._hook_plugins(scratch)]
        command = [self.server["command"], *self.server["args"]]
        server = {"type": "local", "command": command, "environment": self.identity, "enabled": self.writes}
        server["timeout"] = START_SECONDS * 1000
        ours = {
            "autoupdate": False,
            "snapshot": False,  # the runner's commits are the undo
            "plugin": [*theirs.get("plugin", []), *(path.as_uri() for path in plugins)],
            "mcp": {SERVER: server},
            "permission": _CONFINED,  # for its subagents
            "agent": {AGENT: {"mode": "primary", "permission": _WORKER if self.writes else _READ_ONLY}},
            "experimental": {"continue_loop_on_deny": True},
        }
        return merge(theirs, ours)

    def on_error_line(self, line: str) -> None:
        if not self.take(line):  # the watch plugin's events
            self._note_lock(line)
            super().on_error_line(line)

    def on_event(self, event: ClientEvent) -> None:
        if session := event.get("sessionID"):
            self.joined(session)
        match event["type"]:
            case "phase":
                self.phase = event["phase"]
            case "retry":
                self.retrying(event["attempt"], event["wait"] / 1000, event["message"])
            case "tool_start":
                self.act(event["tool"], event["input"])
            case "step_start":
                self.answering()
                self.phase = "thinking" if self.phase == "starting" else self.phase
            case "text":
                part = event["part"]
                earlier = f"{self.text[-MAX_TEXT:]}\n" if part["messageID"] == self._message else ""
                self.text = earlier + text_of(part["text"])
                self._message = part["messageID"]
            case "step_finish":
                self.closing = event["part"]["reason"] != "tool-calls"
                if session:  # not a subagent's step. A refused tool can also end the run with code 0.
                    self.finished = self.closing
                self._count(event["part"])
            case "error":
                self._fail(event["error"]["name"], event["error"].get("data", {}))

    def _count(self, step: ClientEvent) -> None:
        if step["id"] in self._steps:  # both the plugin and the client tell of it
            return
        self._steps.add(step["id"])
        tokens, before = step["tokens"], self.usage
        output, cached = tokens["output"] + tokens["reasoning"], tokens["cache"]["read"]
        total = tokens["input"] + output + cached + tokens["cache"]["write"]
        # It reports 0 for a model whose price it lacks.
        is_unpriced = (total and not step["cost"]) or (before.tokens and before.cost_usd is None)
        total += before.tokens or 0
        cost = None if is_unpriced or not total else (before.cost_usd or 0) + step["cost"]
        self.spent(Usage(total or None, cost, before.output + output, before.cached + cached))

    def _fail(self, name: str, data: ClientEvent) -> None:
        message = data.get("message", name)
        self._note_lock(message if name == "UnknownError" else "")
        if name == "UnknownError" and self.phase == "starting":
            self.conclude("provider_fault", f"{message} Check that `opencode models` lists the model.")
        elif name == "ContextOverflowError":
            self.conclude("failed", message)
        else:
            self.error(message, data.get("statusCode"))

    def _note_lock(self, said: str) -> None:
        if _LOCKED.search(said):
            self._is_locked = True
            step = "Close any OpenCode that is stuck, and try again."
            self.halt("client_fault", f"OpenCode's database stays locked, or cannot be written. {step}")

    def next_start(self, ended: Exit) -> TurnRequest | None:
        if not self._is_locked:
            return super().next_start(ended)
        if not self.answered:
            return self.request
        whole = self.request.fresh_prompt or self.request.prompt
        return replace(
            self.request, conversation=self.conversation.handed_on(), prompt=_CARRY_ON, fresh_prompt=whole
        )

    def _free_dead_locks(self) -> None:
        """OpenCode can exit holding its install lock. Its next start would wait a minute for that to age."""
        state = Path(self.inherited("XDG_STATE_HOME") or Path(self.inherited("HOME"), ".local", "state"))
        for note in state.glob("opencode/locks/*.lock/meta.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):  # it is being made, or removed
                owner = json.loads(note.read_bytes())
                if owner["hostname"] == platform.node() and not psutil.pid_exists(owner["pid"]):
                    shutil.rmtree(note.parent)

    def clean_up(self) -> None:
        self._free_dead_locks()
        for file, opening in self._openings.items():
            if file.is_file() and (text := file.read_bytes()).startswith(_SCHEMA_LINE):
                file.write_bytes(opening + text.removeprefix(_SCHEMA_LINE))
