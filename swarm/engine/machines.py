"""Where attempts and gates run: on this machine, or on a cluster."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from swarm.agents import AgentSpec, OnAction
from swarm.config import Config
from swarm.engine.attempt import Attempt, Result, run_attempt
from swarm.engine.inquiries import Answer, Question, ask
from swarm.gateway.server import Gateway, open_gateway
from swarm.judge.running import GateRequest, GateRun, run_gates
from swarm.routing.router import is_installed
from swarm.runs.record import Record
from swarm.workspace.site import Site


class Machines(Protocol):
    """Attempts and checks block, in a thread of the runner's, and return soon after `stop` is set."""

    def has(self, agent: AgentSpec) -> bool: ...

    def attempt(self, attempt: Attempt, stop: threading.Event, on_action: OnAction) -> Result: ...

    def ask(self, question: Question, stop: threading.Event, on_action: OnAction) -> Answer: ...

    def check(self, stop: threading.Event, request: GateRequest) -> list[GateRun]: ...


class ThisMachine:
    def __init__(self, site: Site, gateway: Gateway) -> None:
        self.site = site
        self.gateway = gateway

    def has(self, agent: AgentSpec) -> bool:
        return is_installed(agent)

    def attempt(self, attempt: Attempt, stop: threading.Event, on_action: OnAction) -> Result:
        with self.gateway.variables_for(attempt.worker, attempt.doer) as variables:
            return run_attempt(self.site, replace(attempt, env=attempt.env | variables), stop, on_action)

    def ask(self, question: Question, stop: threading.Event, on_action: OnAction) -> Answer:
        with self.gateway.variables_for(question.name, question.agent) as variables:
            return ask(self.site, replace(question, env=variables), stop, on_action)

    def check(self, stop: threading.Event, request: GateRequest) -> list[GateRun]:
        return run_gates(self.site, stop, request)


@contextmanager
def open_machines(record: Record, site: Site, config: Config) -> Iterator[Machines]:
    if record.run.cluster is None:
        with open_gateway(site) as gateway:
            yield ThisMachine(site, gateway)
    else:
        from swarm.cluster.machines import open_cluster

        with open_cluster(record, site, record.run.cluster, config) as cluster:
            yield cluster
