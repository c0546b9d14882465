"""A host by itself, given what Dask or a coordinator could send it after a fault."""

import asyncio
import threading
from dataclasses import replace
from importlib.metadata import version

import pytest

from hive.errors import Refusal
from swarm.agents import AgentSpec, Limits
from swarm.cluster.messages import JobRequest, RunSettings
from swarm.cluster.on_host import entry
from swarm.cluster.on_host.cache import SENT
from swarm.cluster.on_host.session import HostSession
from swarm.cluster.on_host.workspaces import HostWorkspaces
from swarm.cluster.transfer import Transfer
from swarm.executors.base import Assignment
from swarm.gateway.client import CoordinatorClient
from swarm.workspace.commits import commit_tree


@pytest.fixture
def session(bench, tmp_path):
    bench.agent('echo "$SWARM_ATTEMPT" >> "attempt-$SWARM_ATTEMPT"')
    (tmp_path / "host").mkdir()
    base = bench.project.git("rev-parse", "HEAD")
    settings = RunSettings(run="r-123456", first_commit=base, gate_seconds=60, lost_after=60)
    made = HostSession("a", tmp_path / "host", settings, 1)
    made.receive(Transfer(bench.project.root, tmp_path, "").pack({f"{SENT}{base}": base}, []))
    yield made
    made.close()


@pytest.fixture
def perform(session, bench):
    first = Assignment(
        **dict.fromkeys(("task", "title", "worker"), "x"),
        attempt=1,
        workspace=7,
        base=bench.project.git("rev-parse", "HEAD"),
        doer=AgentSpec("bot"),
        follow_up="Go on",
        prompt="The whole prompt",
        limits=Limits(60, 60),
    )
    session._has_tried_gateway = True  # there is no coordinator

    def perform(number, **changes):
        assignment = replace(first, count=number, attempt=number, **changes)
        request = JobRequest(session.info.session, f"job-{number}", assignment, CoordinatorClient("", 0))
        return session.run_job(request, threading.Semaphore()).value

    return perform


def test_a_job_that_arrives_twice_runs_once(perform, bench):
    assert perform(1).work.changed == ["attempt-1"]
    assert perform(1) is None
    assert len(bench.prompts("worker")) == 1


def test_after_an_attempt_elsewhere_the_worker_gets_the_whole_prompt_and_no_stale_work(
    perform, session, bench
):
    perform(1)
    base, context = bench.project.git("rev-parse", "HEAD"), session.context
    elsewhere = commit_tree(context.root, f"{base}^{{tree}}", [base], "Elsewhere\n", context.identity)
    assert perform(3, earlier=elsewhere, conversation="bot of-another-host").work.changed == ["attempt-3"]
    assert bench.prompts("worker")[-1].startswith("The whole prompt")


def test_work_stops_when_the_coordinator_goes_silent(perform, session):
    session.lost_after = 0.3
    assert perform(1, doer="sleep 600").reply.ending == "cancelled"


def test_a_host_keeps_few_workspaces_and_gives_a_retry_the_one_it_had(tmp_path):
    def number(requested_as):
        with HostWorkspaces(None, tmp_path / "workspaces.json", 2).take(requested_as) as history:
            return history.number

    assert list(map(number, [500, 600, 500, 700, 500])) == [1, 2, 1, 2, 1]
    (tmp_path / "workspaces.json").write_text("")  # as after a power cut
    assert number(700) == 1


def test_a_coordinator_with_the_same_version_and_other_code_is_refused():
    with pytest.raises(Refusal, match="Install the same one"):
        asyncio.run(entry.join(version("hiveswarm"), None, 1, None))
