"""Any agent that speaks the Agent Client Protocol."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from mail.hooks import TRIAL
from swarm.agents.acp_notices import error_in, retry_in
from swarm.agents.base import SERVER, Usage
from swarm.agents.known import CLIENTS, client_name
from swarm.agents.trust import trust_variables
from swarm.agents.turn import MAX_TEXT, ClientEvent, Launch, Turn, text_of
from swarm.sandbox import Sandbox

_PROVIDER_CODES = (-32000, -32003, -32004)  # no login, over its quota, overloaded


class Adapter(Turn):
    heartbeat = b'{"type": "chunk"'

    def launch(self, scratch: Path) -> Launch:
        self._tools: set[str] = set()
        self._used_tools = False
        self._name = self._message = self._error = ""
        self._client = name = client_name(self.spec)
        command, model, env = list(self.spec.command), self.spec.model, {}
        if client := CLIENTS.get(name):
            env = dict(client.env)
            env |= trust_variables(
                name, self.request.checkout or self.request.cwd, self.request.cwd, scratch, self.inherited
            )
            if model and client.model_option:
                command, model = [*command, client.model_option, model], None
        for_bridge = {
            "command": command,
            "model": model,
            "effort": self.spec.effort,
            "prompt": self.prompt,
            "fresh_prompt": self.request.fresh_prompt or self.prompt,
            "writes": self.writes,
            "confined": bool(self.request.sandbox.backend),
            "servers": [self._server_entry()] if self.writes else [],
            "session": self.earlier,
            "trial": self.request.env.get(TRIAL),
        }
        bridge = Path(__file__).with_name("acp_bridge.py")
        # With -E, a worktree on PYTHONPATH cannot shadow what the bridge imports.
        return Launch([sys.executable, "-E", "-P", str(bridge)], env, json.dumps(for_bridge))

    @property
    def sandbox(self) -> Sandbox:
        """An agent that does not ask before it writes still cannot, as a planner or a reviewer."""
        return super().sandbox if self.writes else super().sandbox.protecting(self.request.cwd)

    def _server_entry(self) -> dict[str, Any]:
        server = self.http_server or self.server
        key = "headers" if "url" in server else "env"
        pairs = [{"name": name, "value": value} for name, value in server[key].items()]
        return server | {"name": SERVER, key: pairs}

    def on_event(self, event: ClientEvent) -> None:
        match event["type"]:
            case "prompted":  # later requests give no such sign, as an agent may think without a word
                self.phase, self._name = "asking", event["name"]
                self.joined(event["session"])
            case "update" if event["update"]["sessionUpdate"] == "usage_update":
                self._count(event["update"])
            case "update" | "chunk":
                self._update(event["update"])
            case "error" if event["code"] in _PROVIDER_CODES:
                self.conclude("provider_fault", event["message"].strip())
            case "error" if self.phase == "starting":
                self.conclude("client_fault", event["message"].strip())
            case "error":  # some agents give the HTTP status as the code
                self.error(event["message"].strip(), event["code"] if 400 <= event["code"] < 600 else None)
            case "result":
                self._result(event["result"])

    def _update(self, update: ClientEvent) -> None:
        is_chunk = update["sessionUpdate"] in ("agent_message_chunk", "agent_thought_chunk")
        chunk = text_of(update["content"].get("text", "")) if is_chunk else ""
        if retry := retry_in(self._client, chunk):
            self.phase = "asking"
            self.retrying(*retry)
            return
        match update["sessionUpdate"]:
            case "agent_message_chunk" if step := (update.get("_meta") or {}).get("usage"):  # Qwen Code's way
                so_far, more = self.usage, _usage(step, None)
                tokens = (so_far.tokens or 0) + (more.tokens or 0)
                self.spent(
                    Usage(tokens, so_far.cost_usd, so_far.output + more.output, so_far.cached + more.cached)
                )
                self.text = self.text[-MAX_TEXT:] + chunk
            case "agent_message_chunk":
                message = update.get("messageId") or self._message
                earlier, self._message = self.text if message == self._message else "", message
                self.text = earlier[-MAX_TEXT:] + chunk
            case "tool_call" | "tool_call_update":
                if update["sessionUpdate"] == "tool_call":
                    self.text, self._used_tools = "", True
                    self._tools.add(update["toolCallId"])
                    self.act(update.get("title") or "tool")
                if update.get("status") in ("completed", "failed"):
                    self._tools.discard(update["toolCallId"])
            case "agent_thought_chunk" | "plan":
                pass
            case _:  # about the session, not from the model
                return
        self._error = error_in(self._client, chunk)  # It counts only if nothing follows it.
        self.answered |= not self._error
        self.phase = "working" if self._tools else "thinking"

    def _count(self, update: ClientEvent) -> None:
        total = self.conversation.total
        if counts := update.get("cumulativeUsage"):
            total = _usage(counts, total.cost_usd)
        if (cost := update.get("cost")) and cost["currency"] == "USD" and cost["amount"]:  # 0: no known price
            total = replace(total, cost_usd=cost["amount"])
        if total != self.conversation.total:
            self.spent_in_all(total)

    def _result(self, result: ClientEvent) -> None:
        if result["stopReason"] != "end_turn":
            self.conclude("failed", f"It stopped early: {result['stopReason']}.")
        elif self._error:
            self.text = ""
            self.error(self._error)
        self.finished, self.phase = True, "thinking"
        # OpenCode counts only its last step, and a part must not pass for the whole.
        is_whole = not (self._name == "OpenCode" and self._used_tools)
        if (counts := result.get("usage")) and is_whole and not self.usage.tokens:
            self.spent(_usage(counts, self.usage.cost_usd))


def _usage(counts: ClientEvent, cost: float | None) -> Usage:
    return Usage(
        counts["totalTokens"], cost, counts.get("outputTokens") or 0, counts.get("cachedReadTokens") or 0
    )
