"""What a host brings of its own: agents, their credentials, and a checkout that lends ignored files."""

import os
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from hive.config import merge, read_toml, user_file
from hive.errors import Refusal
from hive.parsing import parse_toml
from hive.validation import faults
from swarm.agents import AgentSpec
from swarm.agents.known import CLIENTS
from swarm.cluster.messages import RunSettings
from swarm.config import Config
from swarm.routing import Router
from swarm.routing.router import is_installed
from swarm.workspace.commits import resolve


class HostConfig:
    def __init__(self, settings: RunSettings) -> None:
        own = read_toml(user_file()) if user_file().is_file() else {}
        try:
            committed = parse_toml(settings.config)
            tables = {name: committed.get(name, {}) for name in ("agents", "sandbox")}
            self.config = Config.model_validate(merge(tables, own))
        except ValueError as error:
            said = " ".join(faults(error)) if isinstance(error, ValidationError) else f"{error}."
            step = f"Fix {user_file()} there, or the committed swarm.toml."
            raise Refusal("invalid", f"{said} {step}") from None
        self.config.worktree.setup, self.config.worktree.copied = settings.setup, settings.copied
        self.config.gate_timeout = settings.gate_seconds
        listed = (Path(path).expanduser().resolve() for path in self.config.cluster.checkouts)
        self.checkout = next((path for path in listed if resolve(path, settings.first_commit)), None)
        self.agents: dict[str, AgentSpec] = {}
        router = Router(self.config)
        for name in dict.fromkeys([*self.config.agents, *CLIENTS]):
            spec = router.spec(name)
            command = self.config.agents[name].command if name in self.config.agents else []
            if command and os.sep in command[0] and not os.path.isabs(os.path.expanduser(command[0])):
                self.agents[name] = replace(spec, command=tuple(command))  # a script in the repository
            elif is_installed(spec):
                self.agents[name] = spec

    def complete(self, spec: AgentSpec) -> AgentSpec:
        """Add this host's command and variables. If the coordinator named no agent, any here will do."""
        own = self.agents[spec.agent] if spec.agent else next(iter(self.agents.values()))
        return replace(spec, agent=own.agent, protocol=own.protocol, command=own.command, env=own.env)
