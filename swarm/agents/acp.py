"""Any agent that speaks the Agent Client Protocol."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from swarm.agents.base import SERVER, Usage
from swarm.agents.turn import MOST_TEXT, Event, Launch, Turn

_AUTH_REQUIRED = -32000


class Adapter(Turn):
    def launch(self, scratch: Path) -> Launch:
        self._tools: set[str] = set()
        self._used_tools = False
        self._name = ""
        env = [{"name": name, "value": value} for name, value in self.identity.items()]
        request = {
            "command": self.spec.command,
            "model": self.spec.model,
            "prompt": self.prompt,
            "fresh_prompt": self.job.fresh_prompt or self.prompt,
            "writes": self.writes,
            "servers": [{**self.server, "name": SERVER, "env": env}] if self.writes else [],
            "session": self.earlier[0] if self.earlier else None,
        }
        bridge = Path(__file__).with_name("acp_bridge.py")
        # With -E, a worktree on PYTHONPATH cannot shadow what the bridge imports.
        return Launch([sys.executable, "-E", "-P", str(bridge)], {}, json.dumps(request))

    def on_event(self, event: Event) -> None:
        match event["type"]:
            case "prompted":
                self.phase, self._name = "thinking", event["name"]
                if not event["resumed"]:
                    self.earlier = [event["session"] or "", "0"]
                self.conversation = self.earlier if event["session"] else []
            case "update":
                self._update(event["update"])
            case "error" if self.phase == "starting" or event["code"] == _AUTH_REQUIRED:
                self.conclude("provider_fault", event["message"].strip())
            case "error":  # some agents give the HTTP status as the code
                self.error(event["message"].strip(), event["code"] if 400 <= event["code"] < 600 else None)
            case "result":
                self._result(event["result"])

    def _update(self, update: Event) -> None:
        match update["sessionUpdate"]:
            case "agent_message_chunk":
                self.text = (self.text + update["content"].get("text", ""))[-MOST_TEXT:]
            case "tool_call" | "tool_call_update":
                if update["sessionUpdate"] == "tool_call":
                    self.text, self._used_tools = "", True
                    self._tools.add(update["toolCallId"])
                    self.act(update.get("title", "tool"))
                if update.get("status") in ("completed", "failed"):
                    self._tools.discard(update["toolCallId"])
                self.phase = "working" if self._tools else "thinking"
            case "usage_update" if (
                (cost := update.get("cost")) and cost["currency"] == "USD" and cost["amount"]
            ):
                # The amount runs from the start of the session.
                self.conversation = self.conversation and [self.earlier[0], str(cost["amount"])]
                before = float(self.earlier[1])
                self.spent(replace(self.usage, cost_usd=cost["amount"] - before * (cost["amount"] >= before)))

    def _result(self, result: Event) -> None:
        self.finished = True
        if result["stopReason"] != "end_turn":
            self.conclude("failed", f"It stopped early: {result['stopReason']}.")
        # OpenCode counts only its last step, and a part must not pass for the whole.
        if (usage := result.get("usage")) and not (self._name == "OpenCode" and self._used_tools):
            output, cached = usage.get("outputTokens") or 0, usage.get("cachedReadTokens") or 0
            self.spent(Usage(usage["totalTokens"], self.usage.cost_usd, output, cached))
