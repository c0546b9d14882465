"""What a coordinator and a host send each other. The only credential in it is an attempt's token.

A job is one attempt, or one run of the gates. Dask logs the arguments of a call that fails, so messages
with the project's content have no `repr`.
"""

import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hive.errors import Refusal
    from swarm.agents import Usage
    from swarm.executors.base import AttemptResult
    from swarm.judge.running import GateRun


class UnknownSession(Exception):
    """The host does not know the session that a message names, most likely because it restarted."""


@dataclass(frozen=True, kw_only=True, repr=False)
class RunSettings:
    run: str
    first_commit: str  # tells one project from another
    shallow: str = ""  # where a shallow clone's history is cut
    config: str = ""  # swarm.toml as committed; the file in the checkout may hold secrets
    excludes: bytes = b""
    setup: str | None = None
    copied: list[str] | None = None
    gate_seconds: float
    lost_after: float


@dataclass(frozen=True, kw_only=True)
class HostInfo:
    session: str  # every later message names it, so one meant for an earlier session is refused
    name: str
    slots: int
    agents: list[str]
    commits: list[str]  # the latest that its cache was sent, oldest first
    tasks: list[str]  # those whose last workspace is on this host
    has_hooks: bool


class JobRequest:
    """The scheduler unpickles every task. The content is pickled again, so that it need not load that."""

    def __init__(self, session: str, id: str, *content: object) -> None:
        self.session = session
        self.id = id
        self.content = pickle.dumps(content)  # an Assignment and its CoordinatorClient, or a GateRequest


@dataclass(frozen=True)
class Pack:
    name: str
    size: int
    refs: dict[str, str]  # to set once its objects have arrived
    known: list[str]  # commits whose objects it leaves out


@dataclass(frozen=True, repr=False)
class PackPart:
    pack: Pack
    offset: int
    data: bytes

    @property
    def end(self) -> int:
        return self.offset + len(self.data)

    @property
    def is_last(self) -> bool:
        return self.end == self.pack.size


@dataclass(frozen=True)
class JobProgress:
    offset: int = 0  # where in the job's log `log` begins
    log: bytes = b""
    action: "tuple[str, Usage] | None" = None


@dataclass
class JobResult:
    value: "AttemptResult | list[GateRun] | Refusal | None" = (
        None  # None if the job was stopped before it had one
    )
    saved: PackPart | None = None  # the first part of an attempt's saved work
    prompt: str = ""  # as the worker got it
    progress: JobProgress = JobProgress()
