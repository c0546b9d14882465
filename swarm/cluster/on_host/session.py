"""What one host does for one run, from the moment it joins until it leaves or is lost."""

import pickle
import secrets
import shutil
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from hive.errors import EXPECTED, Refusal, as_refusal
from swarm.agents import AgentSpec, Usage
from swarm.cluster.messages import HostInfo, JobProgress, JobRequest, JobResult, Pack, PackPart, RunSettings
from swarm.cluster.on_host import cache
from swarm.cluster.on_host.host_config import HostConfig
from swarm.cluster.on_host.running_job import RunningJob
from swarm.cluster.on_host.workspaces import HostWorkspaces
from swarm.cluster.transfer import Transfer, refs_under
from swarm.executors.base import Assignment
from swarm.executors.working import run_attempt
from swarm.gateway.client import CoordinatorClient
from swarm.gateway.server import variables_of
from swarm.judge.running import GateRequest, Stopped, run_gates
from swarm.workspace.commits import saved_ref, work_refs
from swarm.workspace.context import open_context
from swarm.workspace.places import gate_log, turn_log

MAX_LOG_BYTES_PER_POLL = 500_000
STOP_SECONDS = 30


class HostSession:
    def __init__(self, name: str, folder: Path, settings: RunSettings, slots: int) -> None:
        self.run = settings.run
        self.lost_after = settings.lost_after
        self.heard_at = time.monotonic()
        self.jobs: dict[str, RunningJob] = {}
        self._started_jobs: set[str] = set()
        self._has_tried_gateway = False
        self._is_closed = False
        self._own = HostConfig(settings)
        self._repo = cache.open_cache(folder, settings)
        cache.remove_abandoned_runs(self._repo)
        self._home = self._repo.root / self.run
        self._home.mkdir(exist_ok=True)
        self._resources = ExitStack()
        checkout = self._own.checkout or self._home / "no-checkout"
        context = self._resources.enter_context(
            open_context(self._repo, self.run, self._own.config, checkout)
        )
        self.context = replace(
            context, git=replace(context.git, excludes=context.git.excludes + settings.excludes)
        )
        self._transfer = Transfer(context.root, context.logs, cache.SENT)
        self._workspaces = HostWorkspaces(self.context, self._home / "workspaces.json", 2 * slots)
        self.info = HostInfo(
            session=secrets.token_hex(8),
            name=name,
            slots=slots,
            agents=list(self._own.agents),
            commits=list(refs_under(context.root, cache.SENT).values())[::-1],
            tasks=[history.task for history in self._workspaces.all],
            has_hooks=context.git.has_commit_hooks,
        )

    def receive(self, part: PackPart) -> None:
        self._transfer.receive(part)

    def read(self, pack: Pack, offset: int) -> PackPart:
        return self._transfer.read(pack, offset)

    def poll(self, delivered: dict[str, int], stopped: list[str]) -> dict[str, JobProgress]:
        self.heard_at, progress = time.monotonic(), {}
        for id, offset in delivered.items():
            if job := self.jobs.get(id):
                job.delivered = offset
                progress[id] = job.progress(MAX_LOG_BYTES_PER_POLL)
                if id in stopped:
                    job.set()
        return progress

    def run_job(self, request: JobRequest, slots: threading.Semaphore) -> JobResult:
        if request.id in self._started_jobs:  # Dask ran its task again, and nobody would count the cost
            return JobResult()
        self._started_jobs.add(request.id)
        self.heard_at = time.monotonic()
        work, *client = pickle.loads(request.content)
        is_gates = isinstance(work, GateRequest)
        logs = self.context.logs
        log = gate_log(logs, work.slot) if is_gates else turn_log(logs, work.attempt)
        job = self.jobs[request.id] = RunningJob(self._is_abandoned, log)
        try:
            if is_gates:
                result = JobResult(run_gates(self.context, job, work))
            else:
                result = self._attempt(job, work, client[0], slots)
        except Stopped:
            result = JobResult()
        except EXPECTED as error:
            result = JobResult(None if job.is_set() else as_refusal(error))
        finally:
            del self.jobs[request.id]
        return replace(result, progress=job.progress())

    def close(self) -> None:
        """Stop its jobs, whose work stays saved for the run's next session."""
        self._is_closed, deadline = True, time.monotonic() + STOP_SECONDS
        while self.jobs:
            if time.monotonic() > deadline:
                raise Refusal("conflict", f"Earlier work of {self.run} has not stopped yet.")
            time.sleep(0.02)
        self._resources.close()

    def collect_work(self, received: list[str], known: list[str]) -> PackPart | None:
        """Give back the workspaces, and pack the saved work whose refs the coordinator has not `received`."""
        self.close()
        self._workspaces.give_back(f"session-{self.info.session}")
        refs = refs_under(self.context.root, work_refs(self.run))
        left = {ref: refs[ref] for ref in sorted(refs.keys() - set(received))}
        return self._transfer.pack(left, known) if left else None

    def clean_up(self, is_over: bool) -> None:
        """The coordinator has all the work. A run that may go on keeps what continues its conversations."""
        cache.forget_run(self._repo, self.run)
        if not (self.context.logs / "unsaved").exists():  # copies of work that no commit could hold
            shutil.rmtree(self.context.logs)
        if is_over:
            shutil.rmtree(self._home)

    def _is_abandoned(self) -> bool:
        return self._is_closed or time.monotonic() - self.heard_at > self.lost_after

    def _attempt(
        self, job: RunningJob, assignment: Assignment, client: CoordinatorClient, slots: threading.Semaphore
    ) -> JobResult:
        while not slots.acquire(timeout=0.1):  # another run's attempts have them
            job.on_action("waiting for a free slot", Usage())
            if job.is_set():
                raise Stopped
        with ExitStack() as stack:
            stack.callback(slots.release)
            history = stack.enter_context(self._workspaces.take(assignment.workspace))
            assignment, warnings = self._workspaces.adapt(assignment, history), []
            if isinstance(assignment.doer, AgentSpec):
                assignment = replace(assignment, doer=self._own.complete(assignment.doer))
                warnings = self._try_gateway(client)
            client = client._replace(secrets=list(self.context.secrets.values))
            variables = stack.enter_context(variables_of(client, self.context.logs))
            result = run_attempt(self.context, replace(assignment, env=variables), job, job.on_action)
            result.warnings += warnings
            history.conversation = result.reply.conversation
            history.commits.append(result.work.commit)
        refs = refs_under(self.context.root, saved_ref(self.run, assignment.task, ""))
        saved = self._transfer.pack(refs, [assignment.base]) if refs else None
        return JobResult(result, saved, job.log.with_suffix(".md").read_text("utf-8"))

    def _try_gateway(self, client: CoordinatorClient) -> list[str]:
        """Warn once if workers here cannot call the coordinator. They can still work."""
        if not self._has_tried_gateway:
            self._has_tried_gateway = True
            try:
                with closing(client.connection()) as connection:
                    connection.connect()
            except OSError as error:
                said = f"Host {self.info.name} cannot reach {client.host} port {client.port} ({error})"
                step = "Set cluster.tools_host and cluster.tools_port to an address that hosts can reach."
                return [f"{said}, so its workers have no tools. {step}"]
        return []
