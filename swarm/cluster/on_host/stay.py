"""One run's stay on one host."""

import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from hive.errors import EXPECTED, Refusal, as_refusal
from swarm.agents import AgentSpec, Usage
from swarm.cluster.bundles import read_bundle, read_part, refs_under, write_bundle
from swarm.cluster.messages import Invitation, News, Order, Outcome, Part, Welcome
from swarm.cluster.on_host import cache
from swarm.cluster.on_host.equipment import Equipment
from swarm.cluster.on_host.folders import Folder, Folders
from swarm.cluster.on_host.task import Task
from swarm.executors.base import Assignment
from swarm.executors.working import run_attempt
from swarm.gateway.client import CoordinatorClient
from swarm.gateway.server import variables_of
from swarm.judge.running import GateRequest, Stopped, run_gates
from swarm.workspace.commits import resolve, work_refs
from swarm.workspace.places import turn_log
from swarm.workspace.saving import put_away, save, saved_ref
from swarm.workspace.site import open_site
from swarm.workspace.workspace import Workspace

MOST_NEWS_BYTES = 500_000
STOP_SECONDS = 30


class Stay:
    def __init__(self, seat: Path, invitation: Invitation, slots: int) -> None:
        self.id = secrets.token_hex(8)
        self.run = invitation.run
        self.lost_after = invitation.lost_after
        self.heard = time.monotonic()
        self.slots = slots
        self.tasks: dict[str, Task] = {}
        self._tickets: set[str] = set()
        self._has_probed = False
        self._is_closed = False
        self.equipment = Equipment(invitation)
        self.repo = cache.open_cache(seat, invitation)
        cache.sweep(self.repo)
        self.home = self.repo.root / self.run
        self.home.mkdir(exist_ok=True)
        self.folders = Folders(self.home / "folders.json", 2 * slots)
        self._resources = ExitStack()
        own = self.equipment.config
        worktree = own.worktree.model_copy(update={"setup": invitation.setup, "copied": invitation.copied})
        config = own.model_copy(update={"worktree": worktree, "gate_timeout": invitation.gate_seconds})
        checkout = self.equipment.checkout or self.home / "no-checkout"
        site = self._resources.enter_context(open_site(self.repo, self.run, config, checkout))
        self.site = replace(site, git=replace(site.git, excludes=site.git.excludes + invitation.excludes))

    def welcome(self, name: str) -> Welcome:
        return Welcome(
            stay=self.id,
            name=name,
            slots=self.slots,
            agents=list(self.equipment.agents),
            commits=cache.latest_commits(self.repo),
            cells=[folder.cell for folder in self.folders.all],
            has_hooks=self.site.git.has_commit_hooks,
        )

    def receive(self, part: Part) -> None:
        path = self.home / f"{self.id}.bundle"
        with ExitStack() as stack:
            stack.callback(path.unlink, missing_ok=True)  # half a bundle must not keep a disk full
            with path.open("ab" if part.offset else "wb") as file:
                file.write(part.data)
            if part.is_last:
                read_bundle(self.repo.root, path, lambda commit, _: f"{cache.SENT}{commit}")
            else:
                stack.pop_all()

    def fetch(self, bundle: str, offset: int) -> Part:
        part = read_part(self.home / bundle, offset)
        if part.is_last:
            (self.home / bundle).unlink()
        return part

    def poll(self, delivered: dict[str, int], stop: bool) -> dict[str, News]:
        self.heard, found = time.monotonic(), {}
        for ticket, offset in delivered.items():
            if task := self.tasks.get(ticket):
                task.delivered = offset
                found[ticket] = task.news(MOST_NEWS_BYTES)
                if stop:
                    task.set()
        return found

    def perform(self, order: Order, slots: threading.Semaphore, is_dropped: Callable[[], bool]) -> Outcome:
        if order.ticket in self._tickets:  # Dask ran the task again, and nobody would count its cost
            return Outcome()
        self._tickets.add(order.ticket)
        self.heard = time.monotonic()
        task = self.tasks[order.ticket] = Task(
            lambda: self._is_closed or is_dropped() or time.monotonic() - self.heard > self.lost_after
        )
        try:
            work, client = order.open()
            if isinstance(work, GateRequest):
                outcome = self._check(task, work)
            else:
                assert client
                outcome = self._attempt(task, work, client, slots)
        except Stopped:
            outcome = Outcome()
        except EXPECTED as error:
            outcome = Outcome(refusal=None if task.is_set() else as_refusal(error))
        finally:
            del self.tasks[order.ticket]
        outcome.news = task.news()
        return outcome

    def _check(self, task: Task, request: GateRequest) -> Outcome:
        task.log_to(self.site.logs / "gates.log")
        return Outcome(checks=run_gates(self.site, task, request))

    def _attempt(
        self, task: Task, assignment: Assignment, client: CoordinatorClient, slots: threading.Semaphore
    ) -> Outcome:
        with ExitStack() as stack:
            while not slots.acquire(timeout=0.1):  # another run's attempts have them
                task.on_action("waiting for a free slot", Usage())
                if task.is_set():
                    raise Stopped
            stack.callback(slots.release)
            folder = stack.enter_context(self.folders.one_for(assignment.workspace))
            workspace, log = Workspace(self.site, folder.number), turn_log(self.site.logs, assignment.attempt)
            task.log_to(log)
            assignment = self._settle_in(assignment, folder, workspace)
            warning = self._probe(client) if isinstance(assignment.doer, AgentSpec) else ""

            client = client._replace(secrets=list(self.site.secrets.values))
            with variables_of(client, self.site.logs) as variables:
                result = run_attempt(self.site, replace(assignment, env=variables), task, task.on_action)
            folder.conversation = result.reply.conversation
            folder.commits.append(result.work.commit)

        refs = refs_under(self.repo.root, saved_ref(self.run, assignment.task, ""))
        packet = log.with_suffix(".md").read_text("utf-8")
        return Outcome(
            result=result, saved=self._bundle(refs, [assignment.base]), packet=packet, warning=warning
        )

    def _settle_in(self, assignment: Assignment, folder: Folder, workspace: Workspace) -> Assignment:
        """Use what the folder has only if no later attempt ran elsewhere."""
        is_its_own = folder.cell == assignment.task
        if not (is_its_own and assignment.earlier in folder.commits):
            save(workspace, f"{assignment.attempt}-stale")
            workspace.release()
            folder.commits = [assignment.earlier]
        elif (last := folder.commits[-1]) and last != assignment.earlier and resolve(self.repo.root, last):
            assignment = replace(assignment, earlier=last)  # the run stopped before it could take this in
        if assignment.conversation and not (is_its_own and assignment.conversation == folder.conversation):
            assignment = replace(assignment, conversation=None)
        folder.cell, folder.conversation = assignment.task, assignment.conversation
        self.folders.save()
        doer = (
            self.equipment.equip(assignment.doer)
            if isinstance(assignment.doer, AgentSpec)
            else assignment.doer
        )
        return replace(assignment, workspace=folder.number, doer=doer)

    def _probe(self, client: CoordinatorClient) -> str:
        """Why workers here cannot call the coordinator, said once. They can still work."""
        if self._has_probed:
            return ""
        self._has_probed = True
        try:
            with closing(client.connection()) as connection:
                connection.connect()
        except OSError as error:
            step = "Set cluster.tools_host and cluster.tools_port to an address that hosts can reach."
            where = f"{client.host} port {client.port}"
            return f"cannot reach {where} ({error}), so its workers have no tools. {step}"
        return ""

    def _bundle(self, refs: list[str], theirs: list[str]) -> Part | None:
        if not refs:
            return None
        name = f"{secrets.token_hex(8)}.bundle"
        write_bundle(self.repo.root, self.home / name, refs, theirs)
        return self.fetch(name, 0)

    def close(self) -> None:
        """Stop its work, which stays saved for the run's next stay."""
        self._is_closed, deadline = True, time.monotonic() + STOP_SECONDS
        while self.tasks:
            if time.monotonic() > deadline:
                raise Refusal("conflict", f"Earlier work of {self.run} has not stopped yet.")
            time.sleep(0.02)
        self._resources.close()

    def pack_up(self, delivered: list[str], theirs: list[str]) -> Part | None:
        """Remove the workspaces. Returns the saved work that never reached the coordinator."""
        self.close()
        for folder in self.folders.all:
            workspace = Workspace(self.site, folder.number)
            if saved := save(workspace, f"stay-{self.id}"):
                folder.commits.append(saved.commit)
                workspace.release()
        self.folders.save()
        put_away(self.site, set())
        left = set(refs_under(self.repo.root, work_refs(self.run))) - set(delivered)
        return self._bundle(sorted(left), theirs)

    def forget(self, is_over: bool) -> None:
        """The coordinator has it all. A run that may go on keeps its notes, to continue conversations."""
        cache.forget_run(self.repo, self.run)
        for path in [*self.site.logs.iterdir(), *self.home.glob("*.bundle")]:
            if path.is_file():  # a folder is a copy of work that no commit could hold
                path.unlink()
        if not os.listdir(self.site.logs):
            self.site.logs.rmdir()
        if is_over:
            shutil.rmtree(self.home)
