"""Attempts and gates on this machine."""

import threading
from dataclasses import replace

from swarm.agents import AgentSpec, OnAction
from swarm.executors.base import Assignment, Result
from swarm.executors.working import run_attempt
from swarm.gateway.server import Gateway
from swarm.judge.running import GateRequest, GateRun, run_gates
from swarm.routing.router import is_installed
from swarm.workspace.context import RunContext


class LocalExecutor:
    def __init__(self, context: RunContext, gateway: Gateway) -> None:
        self.context = context
        self.gateway = gateway

    def has(self, agent: AgentSpec) -> bool:
        return is_installed(agent)

    def attempt(self, assignment: Assignment, stop: threading.Event, on_action: OnAction) -> Result:
        with self.gateway.variables_for(assignment.worker, assignment.doer) as variables:
            return run_attempt(self.context, replace(assignment, env=variables), stop, on_action)

    def check(self, stop: threading.Event, request: GateRequest) -> list[GateRun]:
        return run_gates(self.context, stop, request)
