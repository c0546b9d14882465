"""Attempts and gates on a Dask cluster, behind the same two calls as on this machine."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from hive.config import PROJECT_FILE
from hive.errors import Refusal
from hive.git import git, try_git
from hive.private import open_private
from swarm.agents import FAULTS, AgentSpec, OnAction, Reply, Usage
from swarm.cluster.fleet import Fleet, NoSuchHost
from swarm.cluster.host import Host, Lost
from swarm.cluster.messages import Invitation, Order, Outcome
from swarm.cluster.notices import RunNotices
from swarm.cluster.ticket import Ticket
from swarm.config import Config
from swarm.executors.base import Assignment, Result
from swarm.executors.local import LocalExecutor
from swarm.executors.working import keep_prompt
from swarm.gateway.client import CoordinatorClient
from swarm.gateway.server import Gateway, open_gateway
from swarm.judge.running import GateRequest, GateRun, Stopped
from swarm.model.attempt import Work
from swarm.records.record import Record
from swarm.workspace.places import turn_log
from swarm.workspace.saving import save
from swarm.workspace.site import Site
from swarm.workspace.workspace import Workspace

CONNECT_SECONDS = 10
GATE_TRIES = 4


class Cluster(LocalExecutor):
    """Planners and reviewers, and work that a person did, stay on this machine."""

    def __init__(self, site: Site, fleet: Fleet, notices: RunNotices, gateway: Gateway) -> None:
        super().__init__(site, gateway)
        self.fleet = fleet
        self.notices = notices
        self._homes: dict[str, Host] = {}  # where each cell, and the gates, last ran

    def has(self, agent: AgentSpec) -> bool:
        return self.fleet.has(agent.agent)

    def attempt(self, assignment: Assignment, stop: threading.Event, on_action: OnAction) -> Result:
        if (
            assignment.doer is None or assignment.role != "worker"
        ):  # a person worked here, and reviewers read here
            return super().attempt(assignment, stop, on_action)
        # A person, or this run before it had a cluster, may have left work in the workspace here.
        workspace = Workspace(self.site, assignment.workspace)
        saved = save(workspace, f"{assignment.attempt}-here")
        if saved and workspace.cell == assignment.task:
            assignment = replace(assignment, earlier=saved.commit)
        ticket = Ticket(self.site.run, turn_log(self.site.logs, assignment.attempt), stop, on_action)
        result = self._on_a_host(assignment, ticket)
        if not result.lost:  # only now does the result hold that work
            workspace.release()
        if result.reply.ending in FAULTS or result.report.question:
            self._lay_out(assignment, result)
        return result

    def _on_a_host(self, assignment: Assignment, ticket: Ticket) -> Result:
        if isinstance(doer := assignment.doer, AgentSpec):  # either may hold a key
            assignment = replace(assignment, doer=replace(doer, command=(), env=()))

        def can(host: Host) -> bool:
            agents = host.welcome.agents
            return not isinstance(doer, AgentSpec) or (doer.agent in agents if doer.agent else bool(agents))

        def prefer(host: Host) -> bool:
            home = self._homes.get(assignment.task)
            return host is home if home else assignment.task in host.welcome.cells

        ticket.on_action("waiting for a host", Usage())
        try:
            with (
                self.fleet.place(ticket, can, prefer, takes_slot=True) as host,
                self.gateway.client_for(assignment.worker, assignment.doer) as client,
            ):
                self._homes[assignment.task] = host
                ticket.on_action(f"started on {host.name}", Usage())
                commits = [assignment.base, *filter(None, [assignment.earlier])]
                outcome = self._order(host, ticket, assignment, commits, client)
        except NoSuchHost:
            assert isinstance(doer, AgentSpec)
            step = "Install it there, or describe it under [agents.NAME] in a host's own config."
            detail = f"No host has {doer.agent or 'a coding agent'}. {step}"
            reply = Reply("provider_fault", detail=detail, usage=Usage(0, 0))
            return Result(reply=reply, work=Work(assignment.earlier, conflicts=assignment.conflicts))
        except Lost:
            return Result(reply=Reply("cancelled"), lost=host.name)
        if (result := outcome.result) is None:
            raise Stopped
        keep_prompt(self.site, ticket.log, outcome.packet)
        if result.work.commit is None and result.problem:
            result.problem += f" That is on host {host.name}."
        return result

    def check(self, stop: threading.Event, request: GateRequest) -> list[GateRun]:
        if not request.gates:
            return []
        for _ in range(GATE_TRIES):
            ticket = Ticket(self.site.run, self.site.logs / "gates.log", stop, lambda *_: None)
            with self.fleet.place(
                ticket, bool, lambda host: host is self._homes.get(""), takes_slot=False
            ) as host:
                self._homes[""] = host  # which now has their packages
                try:
                    if (checks := self._order(host, ticket, request, [request.commit]).checks) is not None:
                        return checks
                except Lost:
                    self.notices.tell(f"The gates were running on {host.name}, and start again.")
            if stop.is_set():
                raise Stopped
        step = "See whether they exhaust a host's memory, then resume the run."
        raise Refusal("unavailable", f"{GATE_TRIES} hosts in a row were lost while running the gates. {step}")

    def _order(
        self,
        host: Host,
        ticket: Ticket,
        work: Assignment | GateRequest,
        commits: list[str],
        client: CoordinatorClient | None = None,
    ) -> Outcome:
        with open_private(ticket.log) as log:
            log.write(f"[on {host.name}]\n".encode())
        try:
            outcome = host.carry_out(Order(host.welcome.stay, ticket.id, work, client), commits, ticket.stop)
            ticket.take(outcome.news)
        finally:
            ticket.close()
        if outcome.warning:
            self.notices.warn(f"Host {host.name} {outcome.warning}")
        if outcome.refusal:
            raise host.blame(outcome.refusal)
        return outcome

    def _lay_out(self, assignment: Assignment, result: Result) -> None:
        """Put the work in a workspace here, where a person can take over."""
        workspace = Workspace(self.site, assignment.workspace)
        base = (
            git(self.site.root, "rev-parse", f"{result.work.commit}^")
            if result.work.commit
            else assignment.base
        )
        workspace.check_out(base)
        workspace.begin(assignment.task, base, result.work.commit, assignment.files)


def _connect(address: str, run: str) -> Any:
    import distributed

    dask: Any = distributed
    try:
        return dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name=f"hiveswarm-{run}")
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        said = f"The scheduler at {address} cannot be used: {error.__cause__ or error}."
        step = f"Check that it runs, and Dask's TLS settings. Then run `swarm orchestrate resume {run}`"
        raise Refusal("unavailable", f"{said} {step}, with --cluster to name another.") from None


def _invitation(site: Site, base: str, config: Config) -> Invitation:
    shallow = site.common_dir / "shallow"
    return Invitation(
        run=site.run,
        first_commit=git(site.root, "rev-list", "--first-parent", "--max-parents=0", base),
        shallow=shallow.read_text() if shallow.exists() else "",
        config=try_git(site.root, "cat-file", "blob", f"{base}:{PROJECT_FILE}").stdout.removeprefix("\ufeff"),
        excludes=site.git.excludes,
        setup=site.setup,
        copied=config.worktree.copied,
        gate_seconds=site.gate_seconds,
        lost_after=config.cluster.lost_after,
    )


@contextmanager
def open_cluster(record: Record, site: Site, address: str, config: Config) -> Iterator[Cluster]:
    from distributed.comm.addressing import get_address_host

    with ExitStack() as stack:
        client = _connect(address, site.run)
        stack.callback(_disconnect, client)
        facing = config.cluster.tools_host or get_address_host(client.scheduler_comm.comm.local_address)
        tls = client.security if address.startswith("tls://") else None
        gateway = stack.enter_context(open_gateway(site, facing, config.cluster.tools_port, tls))
        notices = stack.enter_context(closing(RunNotices(record.store.repo, site.run)))
        fleet = Fleet(client, site, _invitation(site, record.run.base, config), config.cluster, notices)
        stack.callback(lambda: fleet.close(record.run.base, record.run.status == "completed"))
        yield Cluster(site, fleet, notices, gateway)


def _disconnect(client: Any) -> None:
    with suppress(OSError):  # the scheduler has gone already
        client.close(timeout=2)
