"""What a coordinator and a host say to each other. None of it holds a credential but an attempt's token."""

import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hive.errors import Refusal
    from swarm.agents import Usage
    from swarm.executors.base import Assignment, Result
    from swarm.gateway.client import CoordinatorClient
    from swarm.judge.running import GateRequest, GateRun


class Restarted(Exception):
    """The host does not know the stay that a message names."""


@dataclass(frozen=True, kw_only=True, repr=False)  # Dask logs the arguments of a call that fails
class Invitation:
    run: str
    first_commit: str  # tells one project from another
    shallow: str  # where a shallow clone's history is cut
    config: str  # swarm.toml as committed; the file in the checkout may hold secrets
    excludes: bytes
    setup: str | None
    copied: list[str] | None
    gate_seconds: float
    lost_after: float


@dataclass(frozen=True, kw_only=True)
class Welcome:
    stay: str  # every later message names it, so one meant for an earlier stay is refused
    name: str
    slots: int
    agents: list[str]
    commits: list[str]  # the latest that its cache was sent
    cells: list[str]  # whose last attempt's folder is here
    has_hooks: bool


class Order:
    """Sealed, since the scheduler unpickles every task: it need not import the engine, or see a token."""

    def __init__(
        self, stay: str, ticket: str, work: "Assignment | GateRequest", client: "CoordinatorClient | None"
    ) -> None:
        self.stay = stay
        self.ticket = ticket
        self._sealed = pickle.dumps((work, client))

    def open(self) -> "tuple[Assignment | GateRequest, CoordinatorClient | None]":
        work, client = pickle.loads(self._sealed)
        return work, client


@dataclass(frozen=True, repr=False)
class Part:
    """A piece of a bundle."""

    bundle: str
    offset: int
    data: bytes
    is_last: bool

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


@dataclass(frozen=True)
class News:
    offset: int  # where in the log `log` begins
    log: bytes
    action: "tuple[str, Usage] | None" = None


@dataclass(kw_only=True)
class Outcome:
    """With no result, checks or refusal, the work was stopped before it had any."""

    result: "Result | None" = None
    checks: "list[GateRun] | None" = None
    refusal: "Refusal | None" = None
    saved: Part | None = None  # the first of a bundle of its work
    news: News = News(0, b"")
    packet: str = ""
    warning: str = ""
