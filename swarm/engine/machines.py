"""Where attempts and gates run: on this machine, or on a cluster."""

import threading
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from swarm.agents import AgentSpec, OnAction
from swarm.config import Config
from swarm.engine.attempt import Attempt, Result, run_attempt
from swarm.gates.check import Check, run_checks
from swarm.routing.router import is_installed
from swarm.runs.record import Record
from swarm.workspace.site import Site


class Machines(Protocol):
    """Attempts and checks block, in a thread of the runner's, and return soon after `stop` is set."""

    def has(self, agent: AgentSpec) -> bool: ...

    def attempt(self, attempt: Attempt, stop: threading.Event, on_action: OnAction) -> Result: ...

    def check(
        self, stop: threading.Event, commit: str, commands: Sequence[str], may_fail: Collection[str]
    ) -> list[Check]: ...


class ThisMachine:
    def __init__(self, site: Site) -> None:
        self.site = site

    def has(self, agent: AgentSpec) -> bool:
        return is_installed(agent)

    def attempt(self, attempt: Attempt, stop: threading.Event, on_action: OnAction) -> Result:
        return run_attempt(self.site, attempt, stop, on_action)

    def check(
        self, stop: threading.Event, commit: str, commands: Sequence[str], may_fail: Collection[str]
    ) -> list[Check]:
        return run_checks(self.site, stop, commit, commands, may_fail)


def open_machines(record: Record, site: Site, config: Config) -> AbstractContextManager[Machines]:
    if record.run.cluster is None:
        return nullcontext(ThisMachine(site))

    from swarm.cluster.machines import open_cluster

    return open_cluster(record, site, record.run.cluster, config.cluster)
