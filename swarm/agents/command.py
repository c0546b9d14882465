"""Any program as an agent: the prompt on standard input, its last message on standard output."""

import io
import json
import os
import re
import time
from pathlib import Path

from swarm.agents.base import PLACEHOLDER, SERVER, Usage
from swarm.agents.turn import MAX_TEXT, ClientEvent, Launch, Turn
from swarm.model.quota import UsageLimit

_EVENT_LINE = re.compile(r'\{\s*"swarm_(usage|retry_at)"')
_ACTION_SECONDS = 0.1  # between two lines that are shown as its action


class Adapter(Turn):
    bills_by_default = True

    def launch(self, scratch: Path) -> Launch:
        self.phase, self.answered = "working", True  # we cannot see inside it
        self._output, self._acted = io.StringIO(), -_ACTION_SECONDS
        prompt_file, mcp_config = scratch / "prompt.md", scratch / "mcp.json"
        prompt_file.write_text(self.prompt, encoding="utf-8", errors="replace")
        mcp_config.write_text(
            json.dumps({"mcpServers": {SERVER: self.http_server or self.server} if self.writes else {}})
        )
        values = {
            "prompt": self.prompt,
            "prompt_file": str(prompt_file),
            "mcp_config": str(mcp_config),
            "model": self.spec.model or "",
            "effort": self.spec.effort or "",
            "role": self.request.role,
        }
        # One pass, so that a placeholder inside the prompt stays text.
        argv = [PLACEHOLDER.sub(lambda found: values[found[1]], part) for part in self.spec.command]
        env = {f"SWARM_{name.upper()}": values[name] for name in ("role", "model", "effort")}
        return Launch(argv, env, self.prompt)

    def on_line(self, line: str) -> None:
        if not self._is_event(line):
            self._output.write(line + "\n")
            if self._output.tell() > 2 * MAX_TEXT:
                self._output = io.StringIO(self._output.getvalue()[-MAX_TEXT:])
                self._output.seek(0, os.SEEK_END)

    def on_error_line(self, line: str) -> None:
        if not self._is_event(line) and line.strip():
            super().on_error_line(line)
            if (now := time.monotonic()) - self._acted >= _ACTION_SECONDS:
                self._acted = now
                self.act("", line)

    def _is_event(self, line: str) -> bool:
        self.alive()
        line = line.lstrip("\ufeff \t")
        return bool(_EVENT_LINE.match(line)) and self.take(line)

    def on_event(self, event: ClientEvent) -> None:
        if "swarm_retry_at" in event:
            self.limited(float(event["swarm_retry_at"]))
        if "swarm_usage" in event:
            told, before = event["swarm_usage"], self.usage
            self.spent(Usage(told.get("tokens", before.tokens), told.get("cost_usd", before.cost_usd)))

    def usage_limit(self, detail: str) -> UsageLimit | None:
        return super().usage_limit("")  # its words could be about anything

    def clean_up(self) -> None:
        self.text = self._output.getvalue()

    def on_exit(self, code: int) -> None:
        if code == 0:
            self.conclude("finished", "")
        said = self.last_words(f"It exited with code {code}.\n{self.text[-500:].strip()}".strip())
        self.conclude("provider_fault" if code == os.EX_TEMPFAIL else "failed", said)
