"""Aider, which answers one message and exits. It has no MCP client, so it works without our tools."""

import re
import shutil
from pathlib import Path

from mail.hooks import TRIAL
from swarm.agents.base import Usage
from swarm.agents.turn import MAX_TEXT, ClientEvent, Launch, Turn

# The runner commits, and nobody is there to read a notice or to be asked about a link.
_SWITCHED_OFF = (
    *("auto-commits", "dirty-commits", "gitignore", "restore-chat-history", "watch-files", "detect-urls"),
    *("check-update", "show-release-notes", "show-model-warnings", "pretty", "fancy-input"),
)
_REPOSITORY_MAP = ".aider.tags.cache.v*"
_RESPONSE = re.compile(r"^LLM RESPONSE .*\n((?:ASSISTANT .*\n)*)", re.MULTILINE)


class Adapter(Turn):
    def launch(self, scratch: Path) -> Launch:
        self._error, self._retries = "", 0
        self._history = scratch / "model-history"
        self._maps = set(self.request.cwd.glob(_REPOSITORY_MAP))
        message = scratch / "prompt.md"
        # A message that starts with "/" or "!" would be one of its commands.
        message.write_text(f"Your task:\n{self.prompt}", encoding="utf-8", errors="replace")
        argv = [*self.spec.command, "--yes-always", *(f"--no-{name}" for name in _SWITCHED_OFF)]
        argv += ["--model", self.spec.model] if self.spec.model else []
        argv += ["--reasoning-effort", self.spec.effort] if self.spec.effort else []
        argv += [] if self.writes else ["--chat-mode", "ask", "--dry-run"]
        argv += ["--exit"] if TRIAL in self.request.env else ["--message-file", str(message)]
        argv += ["--llm-history-file", str(self._history), "--chat-history-file", str(scratch / "chat.md")]
        argv += ["--input-history-file", str(scratch / "input-history")]
        argv += ["--analytics-log", "/dev/stderr"]  # Only this log has exact usage. It sends nothing.
        # Answering yes would open a browser for each link in an error. Narrow lines would cut our patterns.
        return Launch(argv, {"BROWSER": "true", "COLUMNS": "10000", "PYTHONUNBUFFERED": "1"}, "")

    def on_line(self, line: str) -> None:
        self.alive()
        super().on_error_line(line)
        if line.startswith("litellm."):
            self._error = line
        elif line.startswith("No LLM model was specified"):  # It would now wait for a login in a browser.
            self.halt("provider_fault", f"{line} Give Aider a model and a key.")
        elif re.match(r"Model \S+ has hit a token limit", line):
            self.conclude("failed", line)
        elif (retry := re.match(r"Retrying in (\d+\.\d) seconds", line)) and self._error:
            self._retries += 1
            self.retrying(self._retries, float(retry[1]), self._error)
        elif line.startswith("Applied edit to "):
            self.act("edit", line.removeprefix("Applied edit to "))

    def on_error_line(self, line: str) -> None:
        if not self.take(line):
            super().on_error_line(line)

    def on_event(self, event: ClientEvent) -> None:
        told = event["properties"]
        match event["event"]:
            case "message_send_starting":
                self.phase, self.closing = "thinking", False
            case "message_send":
                self._error, self._retries = "", 0
                self.closing = True  # Its edits follow at once, and the turn's end usually does.
                tokens = (self.usage.tokens or 0) + told["total_tokens"]
                output = self.usage.output + told["completion_tokens"]
                self.spent(Usage(tokens, told["total_cost"] or None, output))  # 0: no known price
            case "exit" if told["reason"] in ("Completed --message-file", "Exit flag set"):
                self.finished = True
                if trial := self.request.env.get(TRIAL):
                    Path(trial).touch()

    def clean_up(self) -> None:
        history = self._history.read_text("utf-8", "replace") if self._history.is_file() else ""
        last = ["", *_RESPONSE.findall(history)][-1]
        self.text = re.sub("(?m)^ASSISTANT ", "", last)[-MAX_TEXT:]
        for folder in set(self.request.cwd.glob(_REPOSITORY_MAP)) - self._maps:
            shutil.rmtree(folder, ignore_errors=True)

    def on_exit(self, code: int) -> None:
        if self._error:  # It exits with 0 even if the model never answered.
            self.error(self._error)
        super().on_exit(code)
