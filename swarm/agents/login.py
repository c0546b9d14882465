"""Asking an installed client how its user is billed. No model is called, and no credential is kept."""

import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hive.config import read_toml
from hive.errors import Refusal
from swarm.agents.base import AgentSpec
from swarm.agents.places import opencode_data_folder, user_folder
from swarm.agents.versions import is_opencode_2, version_in
from swarm.sandbox import UNCONFINED, Sandbox

ANSWER_SECONDS = 60
UNREADABLE = (Refusal, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)

_CLAUDE_PLANS = ("pro", "max", "team")  # An enterprise seat may be billed by use.
_OPENCODE_PLANS = ("anthropic", "openai", "github-copilot")  # Other providers' logins are billed by use.

_known: dict[tuple[object, ...], bool] = {}
_asking = threading.Lock()  # Workers that start together share one answer.


@dataclass(frozen=True)
class Login:
    """A client as it would start in `cwd`."""

    spec: AgentSpec
    cwd: Path
    env: dict[str, str] = field(default_factory=dict)
    sandbox: Sandbox = UNCONFINED

    @property
    def variables(self) -> dict[str, str]:
        return {**os.environ, **dict(self.spec.env), **self.env, "PWD": str(self.cwd)}

    def variable(self, name: str) -> str:
        return self.variables.get(name, "")

    def output(self, *arguments: str, stdin: str = "", with_errors: bool = False) -> str:
        """What the client prints, or "" if it fails."""
        with (
            suppress(OSError),
            self.sandbox.popen(
                [*self.spec.command, *arguments],
                cwd=self.cwd,
                env=self.variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if with_errors else subprocess.DEVNULL,
                start_new_session=True,
            ) as process,
        ):
            try:
                printed = process.communicate(stdin.encode(), ANSWER_SECONDS)[0]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            else:
                return "" if process.returncode else printed.decode(errors="replace")
        return ""

    def is_subscription(self) -> bool:
        """False in any doubt, so that the dollar caps stay on."""
        spec = self.spec
        detect = {"claude": self._claude, "codex": self._codex, "opencode": self._opencode}.get(spec.protocol)
        if detect is None:
            return False
        key = (spec.account, spec.command, spec.env, tuple(os.environ.items()))
        with _asking:
            if key not in _known:
                try:
                    _known[key] = detect()
                except UNREADABLE:
                    _known[key] = False
            return _known[key]

    def _claude(self) -> bool:
        if self.variable("ANTHROPIC_API_KEY") or self.variable("ANTHROPIC_AUTH_TOKEN"):  # These beat a login.
            return False
        status = json.loads(self.output("auth", "status"))
        if status["apiProvider"] != "firstParty" or status.get("apiKeySource"):
            return False
        if status["authMethod"] == "oauth_token":  # It says the same of a gateway's token in its settings.
            return bool(self.variable("CLAUDE_CODE_OAUTH_TOKEN"))
        return status["authMethod"] == "claude.ai" and status.get("subscriptionType") in _CLAUDE_PLANS

    def codex_uses_openai(self) -> bool:
        """Whether Codex calls OpenAI with its login, and not a provider that the user has described."""
        file = user_folder("codex", self.variable) / "config.toml"
        config: dict[str, Any] = read_toml(file) if file.is_file() else {}
        provider = config.get("model_provider", "openai")
        described = config.get("model_providers", {}).get(provider, {})
        return provider == "openai" or bool(described.get("requires_openai_auth"))

    def _codex(self) -> bool:
        if self.variable("CODEX_API_KEY") or not self.codex_uses_openai():
            return False
        return "Logged in using ChatGPT" in self.output("login", "status", with_errors=True)

    def _opencode(self) -> bool:
        provider = self.spec.provider
        if provider not in _OPENCODE_PLANS or self.variable(f"{provider.upper()}_API_KEY"):
            return False
        # Version 2 keeps its logins elsewhere, and ignores a file that version 1 left behind.
        if is_opencode_2(version_in([self.output("--version")])):
            listed = json.loads(self.output("auth", "list", "--standalone", "--format", "json"))
            connections = [
                each for login in listed if login["id"] == provider for each in login["connections"]
            ]
            return {each.get("method") for each in connections} == {"oauth"}
        logins = json.loads((opencode_data_folder(self.variable) / "auth.json").read_bytes())
        return bool(logins[provider]["type"] == "oauth")
