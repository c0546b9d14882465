"""Attempts and gates on this machine."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from hive.errors import EXPECTED
from swarm.agents import AgentSpec, OnAction
from swarm.executors.base import Assignment, AttemptResult
from swarm.executors.working import run_attempt
from swarm.gateway.server import Gateway
from swarm.judge.running import GateRequest, GateRun, run_gates
from swarm.routing.router import is_installed
from swarm.workspace.context import RunContext
from swarm.workspace.workspace import Workspace


class LocalExecutor:
    def __init__(self, context: RunContext, gateway: Gateway) -> None:
        self.context = context
        self.gateway = gateway
        self._used = set(context.pool.leased(context.run))  # these may hold work
        self._locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def has(self, agent: AgentSpec) -> bool:
        return is_installed(agent)

    def machines(self) -> int:
        return 1

    def make_ahead(self, workspaces: Iterable[int], commit: str, stop: threading.Event) -> None:
        for number in workspaces:
            # The attempt that gets this workspace meets the same trouble, and reports it.
            with self._locks[number], suppress(*EXPECTED):
                if number not in self._used and not stop.is_set():
                    self._used.add(number)
                    Workspace(self.context, number).reset(commit, self.context.logs / "workspaces.log", stop)

    def attempt(self, assignment: Assignment, stop: threading.Event, on_action: OnAction) -> AttemptResult:
        with self._locks[assignment.workspace]:
            self._used.add(assignment.workspace)
        with self.gateway.variables_for(assignment.worker, assignment.doer) as variables:
            return run_attempt(self.context, replace(assignment, env=variables), stop, on_action)

    def check(self, stop: threading.Event, request: GateRequest) -> list[GateRun]:
        return run_gates(self.context, stop, request)
