"""Any program as an agent: the prompt on standard input, its last message on standard output."""

import json
import os
import re
from pathlib import Path

from swarm.agents.base import SERVER, Usage
from swarm.agents.turn import MOST_TEXT, Event, Launch, Turn

USAGE_LINE = '{"swarm_usage"'


class Adapter(Turn):
    def launch(self, scratch: Path) -> Launch:
        self.phase, self.answered = "working", True  # we cannot see inside it
        prompt_file, mcp_config = scratch / "prompt.md", scratch / "mcp.json"
        prompt_file.write_text(self.prompt, encoding="utf-8", errors="replace")
        mcp_config.write_text(json.dumps({"mcpServers": {SERVER: self.server} if self.writes else {}}))
        values = {
            "prompt": self.prompt,
            "prompt_file": str(prompt_file),
            "mcp_config": str(mcp_config),
            "model": self.spec.model or "",
            "role": self.job.role,
        }
        # One pass, so that a placeholder inside the prompt stays text.
        placeholder = re.compile(rf"(?<!\$)\{{({'|'.join(values)})\}}")
        argv = [placeholder.sub(lambda found: values[found[1]], part) for part in self.spec.command]
        return Launch(argv, {"SWARM_ROLE": values["role"], "SWARM_MODEL": values["model"]}, self.prompt)

    def on_line(self, line: str) -> None:
        if not self._is_usage(line):
            self.text += line + "\n"
            if len(self.text) > 2 * MOST_TEXT:
                self.text = self.text[-MOST_TEXT:]

    def on_error_line(self, line: str) -> None:
        if not self._is_usage(line) and line.strip():
            super().on_error_line(line)
            self.act("", line)

    def _is_usage(self, line: str) -> bool:
        self.alive()
        return line.startswith(USAGE_LINE) and self.take(line)

    def on_event(self, event: Event) -> None:
        tokens, cost = (event["swarm_usage"].get(key) for key in ("tokens", "cost_usd"))
        if all(value is None or 0 <= value < 1e15 for value in (tokens, cost)):
            self.spent(Usage(None if tokens is None else int(tokens), cost))

    def on_exit(self, code: int) -> None:
        if code == 0:
            self.conclude("finished", "")
        said = self.last_words(f"It exited with code {code}.\n{self.text[-500:].strip()}".strip())
        self.conclude("provider_fault" if code == os.EX_TEMPFAIL else "failed", said)
