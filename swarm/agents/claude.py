"""Claude Code, through `claude -p`."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from mail.hooks.install import client_hooks
from swarm.agents.base import SERVER, Usage
from swarm.agents.faults import is_usage_limit
from swarm.agents.places import has_our_hooks
from swarm.agents.prices import list_price
from swarm.agents.turn import MAX_RETRIES, ClientEvent, Launch, Turn, text_of
from swarm.processes import own_command

_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_MODEL_TOKENS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")
_WINDOWS = {"five_hour": "5-hour", "seven_day": "7-day"}


class Adapter(Turn):
    heartbeat = b'{"type":"stream_event"'
    takes_schema = True
    reports_on_interrupt = True  # its cost, which is otherwise unknown until the end

    def launch(self, scratch: Path) -> Launch:
        self._messages: dict[str, dict[str, int]] = {}
        self._models: dict[str, str] = {}  # by message, since a subagent may have a model of its own
        self._streaming: dict[str | None, str] = {}  # by subagent, the message that is arriving
        self._tools: set[str] = set()
        self._has_retried = False
        argv = [*self.spec.command, "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--include-partial-messages"]
        argv += ["--model", self.spec.model] if self.spec.model else []
        argv += ["--effort", self.spec.effort] if self.spec.effort else []
        argv += ["--resume", self.earlier] if self.earlier else []
        argv += ["--json-schema", json.dumps(self.request.schema)] if self.request.schema else []
        if self.request.limits.cost_usd is not None and not self.spec.subscription:
            argv += ["--max-budget-usd", f"{max(self.request.limits.cost_usd, 1e-6):.6f}"]
        if self.writes:
            servers = {SERVER: self.server | {"alwaysLoad": True}}  # or finding a tool costs a request
            for name, content in (("mcp-config", {"mcpServers": servers}), ("settings", self._settings)):
                (scratch / f"{name}.json").write_text(json.dumps(content))
                argv += [f"--{name}", str(scratch / f"{name}.json")]
            argv += ["--permission-mode", "acceptEdits", "--allowedTools", f"Bash,mcp__{SERVER}"]
            argv += ["--disallowedTools", "EnterWorktree,CronCreate,ScheduleWakeup"]  # it works here and now
        else:
            argv += ["--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep", "--strict-mcp-config"]
        # It gives up by itself, since only then does it say what it spent.
        env = {"CLAUDE_CODE_MAX_RETRIES": str(MAX_RETRIES), "CLAUDECODE": "", "DISABLE_AUTOUPDATER": "1"}
        return Launch(argv, env, self.prompt)

    @property
    def _settings(self) -> dict[str, Any]:
        own_sandbox = {"enabled": not self.request.sandbox.backend, "allowUnsandboxedCommands": False}
        settings: dict[str, Any] = {"sandbox": own_sandbox}
        if not has_our_hooks("claude", self.request.cwd, self.inherited):
            settings["hooks"] = client_hooks("claude", own_command())
        return settings

    def on_event(self, event: ClientEvent) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.joined(event["session_id"])
                self.phase, self.model = "thinking", text_of(event.get("model", "")) or self.model
            case "system", "status" if event.get("status") == "requesting":
                self.phase = "asking"
            case "system", "api_retry":
                self._has_retried, wait = True, event["retry_delay_ms"] / 1000
                self.retrying(event["attempt"], wait, event["error"], event["error_status"])
            case "rate_limit_event", _:
                self._rate_limit(event["rate_limit_info"])
            case "stream_event", _:
                self._stream(event["event"], event.get("parent_tool_use_id"))
            case "assistant", _:
                self._begin(event["message"])
                for block in event["message"]["content"]:
                    if block["type"] == "tool_use":
                        self._tools.add(block["id"])
                        self.act(block["name"], block["input"])
            case "user", _ if isinstance(event["message"]["content"], list):
                self._tools -= {block.get("tool_use_id") for block in event["message"]["content"]}
            case "result", _:
                self._result(event)
        if self._tools:
            self.phase = "working"
        elif self.phase == "working":
            self.phase = "thinking"

    def _rate_limit(self, info: ClientEvent) -> None:
        kind = info.get("rateLimitType") or ""
        if info.get("isUsingOverage"):  # Usage past the subscription costs dollars.
            self.spec = replace(self.spec, subscription=False)
        elif info["status"] == "rejected":
            # A weekly limit can be for one family of models, as `seven_day_opus` is.
            self.limited(info.get("resetsAt"), is_for_account=not kind.startswith("seven_day_"))
            if kind in _WINDOWS:
                self.note_quota(_WINDOWS[kind], 1, info["resetsAt"])
        for name, window in info.get("unifiedWindows", {}).items():
            self.note_quota(_WINDOWS.get(name, name), window["utilization"], window["resetsAt"])

    def _stream(self, event: ClientEvent, subagent: str | None) -> None:
        self.phase = "thinking"
        if event["type"] == "message_start":
            self.answering()
            if subagent is None:  # so its tools are done, even one whose result was too long a line to read
                self._tools.clear()
            self._streaming[subagent] = event["message"]["id"]
            self._begin(event["message"])
        elif event["type"] == "content_block_start":
            self.closing = subagent is None and event["content_block"].get("name") == "StructuredOutput"
        elif event["type"] == "message_delta":
            self.closing |= subagent is None and event["delta"].get("stop_reason") == "end_turn"
            self._note(self._streaming[subagent], event["usage"])

    def _begin(self, message: ClientEvent) -> None:
        self._models[message["id"]] = text_of(message.get("model") or self.model or "")
        self._note(message["id"], message["usage"])

    def _note(self, message: str, usage: ClientEvent) -> None:
        """Count tokens as they come."""
        counts = self._messages.setdefault(message, {})
        counts.update({key: max(counts.get(key, 0), usage.get(key) or 0) for key in _TOKENS})
        if (total := _usage_of(self._messages.values())).tokens:
            self.spent(replace(total, cost_usd=self._listed_cost()))

    def _listed_cost(self) -> float | None:
        """Its own figure comes only with the result, when workers together could be far over budget."""
        if self.spec.subscription or self.spec.price:
            return None
        costs = (
            replace(self.spec, price=list_price(self._models[id])).priced(_usage_of([counts])).cost_usd
            for id, counts in self._messages.items()
        )
        return sum(filter(None, costs)) or None

    def _result(self, event: ClientEvent) -> None:
        said = text_of(event.get("result") or "")
        if answer := event.get("structured_output"):  # The model may have said more after it.
            said = text_of(json.dumps(answer, ensure_ascii=False))
        self.text = "" if event["is_error"] else said
        self.finished = True
        if event["subtype"] == "error_max_budget_usd":
            self.conclude("over_budget", f"It spent its ${self.request.limits.cost_usd or 0:.2f}.")
        elif event["is_error"]:
            # It gives up at once on a long Retry-After, and does not pass the time on.
            if event.get("api_error_status") == 429 and not self._has_retried:
                self.limited(None, is_for_account=is_usage_limit(said))
            self.error(said or " ".join(event.get("errors", [])), event.get("api_error_status"))
        totals = [sum(model[key] for model in event["modelUsage"].values()) for key in _MODEL_TOKENS]
        if any(totals):  # with none, it ended before it had loaded the conversation's
            self.spent_in_all(Usage(sum(totals), event["total_cost_usd"], output=totals[3], cached=totals[2]))
        elif not self.answered:
            self.spent(Usage(0, 0.0))


def _usage_of(messages: Collection[dict[str, int]]) -> Usage:
    totals = [sum(counts[key] for counts in messages) for key in _TOKENS]
    return Usage(sum(totals), None, output=totals[3], cached=totals[2])
