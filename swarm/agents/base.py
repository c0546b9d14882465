"""What every agent is given and what it gives back."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from hive.secrets import NO_SECRETS, Secrets
from swarm.model.job import Role
from swarm.model.quota import Quota, UsageLimit
from swarm.sandbox import UNCONFINED, Sandbox

Protocol = Literal["opencode", "claude", "codex", "acp", "aider", "command"]
Transport = Literal["stdio", "http"]  # how an agent reaches our MCP server

SERVER = "hiveswarm"  # our MCP server's name in every client
# What a plain command may have filled in.
PLACEHOLDER = re.compile(r"(?<!\$)\{(prompt|prompt_file|mcp_config|model|effort|role)\}")
TOOL_SECONDS = 3600  # how long we have a client wait for one of our tools, which may wait or run tests
RESPONSE_SECONDS = 120.0  # how long a model's server may take to begin an answer

TurnEnding = Literal[
    "finished",  # it ended its turn; whether the work is any good is for the gates to say
    "failed",  # it crashed or was refused
    "timeout",
    "silent",  # it had started work, then gave no sign of life for too long
    "cancelled",
    "over_budget",
    "provider_fault",  # the model's server failed, which says nothing about the task
    "client_fault",  # the client cannot run here, which says nothing about the task or the provider
]
FAULTS = ("provider_fault", "client_fault")  # These use no attempt, and move on to the tier's next choice.


@dataclass(frozen=True)
class Usage:
    """None means that the client did not report it, which is not the same as zero."""

    tokens: int | None = None
    cost_usd: float | None = None
    # Parts of `tokens` that have a price of their own.
    output: int = field(default=0, compare=False)
    cached: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float
    cached: float

    @property
    def blended(self) -> float:
        """For a million tokens of the usual mix. An agent rereads its conversation, so most are cached."""
        return 0.8 * self.cached + 0.15 * self.input + 0.05 * self.output


@dataclass(frozen=True)
class AgentSpec:
    """An agent and a model, with all that is needed to start them."""

    agent: str
    model: str | None = None  # None: the client's default
    protocol: Protocol = "command"
    command: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    price: Price | None = None
    subscription: bool | None = None  # None: ask the client
    response_seconds: float = RESPONSE_SECONDS
    effort: str | None = None  # how hard the model reasons, in the client's own word
    mcp: Transport = "stdio"

    @property
    def label(self) -> str:
        return f"{self.agent}:{self.model}" if self.model else self.agent

    @property
    def names(self) -> list[str]:
        """The words that may tell which client it runs."""
        return [self.agent, self.protocol, *self.command[:3]]

    @property
    def provider(self) -> str:
        provider, slash, _ = (self.model or "").partition("/")
        return provider if slash else self.agent

    @property
    def account(self) -> str:
        """What a usage limit applies to: an agent's login or, if it has several providers, one of them."""
        return f"{self.agent}:{self.provider}" if "/" in (self.model or "") else self.agent

    def priced(self, usage: Usage) -> Usage:
        """Usage at its effective cost: what it adds to the bill."""
        if self.subscription:
            return replace(usage, cost_usd=0.0)
        if usage.cost_usd is not None or usage.tokens is None or self.price is None:
            return usage
        fresh = max(usage.tokens - usage.output - usage.cached, 0)
        cost = fresh * self.price.input + usage.output * self.price.output + usage.cached * self.price.cached
        return replace(usage, cost_usd=cost / 1e6)


@dataclass(frozen=True)
class Limits:
    seconds: float
    silence_seconds: float
    cost_usd: float | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class TurnRequest:
    """One turn of one agent."""

    prompt: str
    cwd: Path
    role: Role  # planners and reviewers cannot write
    name: str  # its name in mail and reservations
    owner: str  # marks its processes, so that they can be found and ended
    log: Path
    limits: Limits
    env: Mapping[str, str] = field(default_factory=dict)
    conversation: str | None = None  # from an earlier reply in the same folder, to continue it
    fresh_prompt: str = ""  # replaces `prompt` if that conversation turns out to be lost
    sandbox: Sandbox = UNCONFINED
    secrets: Secrets = NO_SECRETS
    checkout: Path | None = None  # the user's, which a client may trust; by default `cwd` itself
    schema: Mapping[str, Any] | None = None  # the JSON Schema of its answer, for a client that takes one


@dataclass(frozen=True)
class Reply:
    ending: TurnEnding
    text: str = ""  # its last message
    detail: str = ""  # why it did not finish
    conversation: str | None = None
    usage: Usage = Usage()  # of this turn alone
    limit: UsageLimit | None = None  # if that is what the provider's fault was
    quotas: tuple[Quota, ...] = ()
    warning: str = ""  # for the person


# Told each action in a few words, and the turn's usage so far.
OnAction = Callable[[str, Usage], None]
