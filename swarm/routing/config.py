"""The keys of `swarm.toml` that choose agents and models."""

import os
import re
import shlex
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from swarm.agents.base import RESPONSE_SECONDS, Protocol, Transport

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w.-]*$")]
Choice = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]  # "agent" or "agent:model"
Choices = Annotated[
    list[Choice],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
Argv = Annotated[
    list[Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]],
    BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _one_word(effort: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", effort := effort.strip().lower()):
        raise ValueError("give one word that the client knows, such as low, medium or high")
    return effort


Effort = Annotated[str, AfterValidator(_one_word)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class AgentConfig(_Table):
    command: Argv = []
    protocol: Protocol | None = None  # by default a known client's own, else "command"
    mcp: Transport | None = None  # by default a known client's own, else "stdio"
    env: dict[str, Annotated[str, AfterValidator(os.path.expanduser)]] = {}  # as a shell would

    @field_validator("command")
    @classmethod
    def _located(cls, command: list[str], info: ValidationInfo) -> list[str]:
        """A path to the program starts at the project's root: a worktree may not have the file."""
        root = (info.context or {}).get("root", ".")
        paths = [os.path.expanduser(program) for program in command[:1] if os.sep in program]
        return [os.path.abspath(os.path.join(root, paths[0])), *command[1:]] if paths else command


class ModelConfig(_Table):
    """Prices are dollars for a million tokens."""

    subscription: bool | None = None  # by default the client is asked, unless there is a price
    input: Dollars | None = None
    output: Dollars | None = None
    cached: Dollars | None = None

    @model_validator(mode="after")
    def _whole_price(self) -> Self:
        if (self.input, self.output, self.cached) != (None, None, None) and None in (self.input, self.output):
            raise ValueError("a price needs both input and output")
        return self


class RoutingConfig(_Table):
    agent: Choice | None = None
    agents: dict[Name, AgentConfig] = {}
    tiers: dict[Name, Choices] = {}
    effort: dict[Name, Effort] = {}  # by tier
    routes: dict[str, Choice] = {}  # role or category: a tier, or one agent and model
    models: dict[Choice, ModelConfig] = {}
    concurrency: dict[Choice, PositiveInt] = {}
    allow_top: bool = False
    response_seconds: Annotated[float, Field(gt=0)] = RESPONSE_SECONDS

    @field_validator("agents", "tiers", "effort", "routes", "models", "concurrency")
    @classmethod
    def _in_any_case(cls, table: dict[str, Any]) -> dict[str, Any]:
        return {name.strip().lower(): value for name, value in table.items()}


KEYS = [*RoutingConfig.model_fields, *AgentConfig.model_fields, *ModelConfig.model_fields]
