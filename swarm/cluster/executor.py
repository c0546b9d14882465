"""Attempts and gates on a Dask cluster, behind the same calls as on this machine."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from hive.errors import Refusal
from hive.git import git
from swarm.agents import FAULTS, AgentSpec, OnAction, Reply, Usage
from swarm.cluster.host import Host, HostLost
from swarm.cluster.host_pool import HostPool, NoSuchHost
from swarm.cluster.job_tracker import JobTracker
from swarm.executors.base import Assignment, AttemptResult
from swarm.executors.local import LocalExecutor
from swarm.executors.working import keep_prompt
from swarm.gateway.server import Gateway
from swarm.judge.running import GateRequest, GateRun, Stopped
from swarm.model.attempt import Work
from swarm.workspace.context import RunContext
from swarm.workspace.places import gate_log, turn_log
from swarm.workspace.saving import save
from swarm.workspace.workspace import Workspace

MAX_GATE_TRIES = 4


class ClusterExecutor(LocalExecutor):
    """Planners, reviewers and work that a person did stay on this machine."""

    def __init__(self, context: RunContext, gateway: Gateway, hosts: HostPool) -> None:
        super().__init__(context, gateway)
        self.hosts = hosts
        self._last_host: dict[str, Host] = {}  # by task
        self._gate_hosts: dict[int, Host] = {}  # by slot; each has that slot's packages

    def machines(self) -> int:
        return len(self.hosts.live)

    def make_ahead(self, workspaces: Iterable[int], commit: str, stop: threading.Event) -> None:
        """Which host gets which work is not known yet."""

    def has(self, agent: AgentSpec) -> bool:
        return any(agent.agent in host.info.agents for host in self.hosts.live)

    def attempt(self, assignment: Assignment, stop: threading.Event, on_action: OnAction) -> AttemptResult:
        if assignment.doer is None or assignment.role != "worker":
            return super().attempt(assignment, stop, on_action)
        # A person, or this run before it had a cluster, may have left work in the workspace here.
        workspace = Workspace(self.context, assignment.workspace)
        saved = save(workspace, f"{assignment.attempt}-here")
        if saved and workspace.cell == assignment.task:
            assignment = replace(assignment, earlier=saved.commit)
        job = JobTracker(self.context.run, turn_log(self.context.logs, assignment.attempt), stop, on_action)
        result = self._attempt_on_host(assignment, job)
        if not result.lost:  # only now does the result hold that work
            workspace.release()
        if result.reply.ending in FAULTS or result.report.question:  # a person may want to take over
            commit = result.work.commit
            base = git(self.context.root, "rev-parse", f"{commit}^") if commit else assignment.base
            workspace.check_out(base)
            workspace.begin(assignment.task, base, commit, assignment.files)
        return result

    def check(self, stop: threading.Event, request: GateRequest) -> list[GateRun]:
        if not request.gates:
            return []
        for _ in range(MAX_GATE_TRIES):
            job = JobTracker(
                self.context.run, gate_log(self.context.logs, request.slot), stop, lambda *_: None
            )
            suits = partial(self._suits_slot, request.slot)
            with self.hosts.place(job, lambda _: True, suits, slots=0) as host:
                try:
                    if isinstance(runs := host.run(job, [request.commit], request).value, list):
                        return runs
                except HostLost:
                    self.hosts.cluster.notices.tell(
                        f"The gates were running on {host.name}, and start again."
                    )
            if stop.is_set():
                raise Stopped
        said = f"{MAX_GATE_TRIES} hosts in a row were lost while running the gates."
        raise Refusal("unavailable", f"{said} See whether they exhaust a host's memory, then resume the run.")

    def _suits_slot(self, slot: int, host: Host) -> bool:
        """A slot keeps its host. A new one goes to the host that has the fewest."""
        if self._gate_hosts.get(slot) not in (live := self.hosts.live):
            self._gate_hosts[slot] = min(live or [host], key=list(self._gate_hosts.values()).count)
        return host is self._gate_hosts[slot]

    def _attempt_on_host(self, assignment: Assignment, job: JobTracker) -> AttemptResult:
        agent = assignment.doer if isinstance(assignment.doer, AgentSpec) else None
        if agent:  # its command and its variables may hold a key, so hosts use their own
            assignment = replace(assignment, doer=replace(agent, command=(), env=()))

        def has_agent(host: Host) -> bool:
            return not agent or any(agent.agent in ("", name) for name in host.info.agents)

        def ran_it_last(host: Host) -> bool:
            last = self._last_host.get(assignment.task)
            return host is last if last else assignment.task in host.info.tasks

        job.on_action("waiting for a host", Usage())
        try:
            with (
                self.hosts.place(job, has_agent, ran_it_last, slots=1) as host,
                self.gateway.client_for(assignment.worker, assignment.doer) as client,
            ):
                self._last_host[assignment.task] = host
                job.on_action(f"started on {host.name}", Usage())
                commits = list(filter(None, [assignment.base, assignment.earlier]))
                done = host.run(job, commits, assignment, client)
        except NoSuchHost:
            step = "Install it there, or describe it under [agents.NAME] in a host's own config."
            detail = f"No host has {(agent and agent.agent) or 'a coding agent'}. {step}"
            reply = Reply("provider_fault", detail=detail, usage=Usage(0, 0))
            return AttemptResult(reply=reply, work=Work(assignment.earlier, conflicts=assignment.conflicts))
        except HostLost:
            return AttemptResult(reply=Reply("cancelled"), lost=host.name)
        if not isinstance(result := done.value, AttemptResult):
            raise Stopped
        keep_prompt(self.context, job.log, done.prompt)
        if result.work.commit is None and result.problem:
            result.problem += f" That is on host {host.name}."
        if self.context.git.has_commit_hooks and not host.info.has_hooks:
            step = "Name a checkout that has them under cluster.checkouts in each host's config."
            result.warnings.append(f"Your commit hooks do not run on every host. {step}")
        return result
