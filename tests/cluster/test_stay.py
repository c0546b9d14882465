"""A host by itself, given what Dask or a coordinator could send it after a fault."""

import threading
from dataclasses import replace

import pytest

from swarm.agents import AgentSpec, Limits
from swarm.cluster.bundles import read_part
from swarm.cluster.messages import Invitation, Order
from swarm.cluster.on_host.folders import Folders
from swarm.cluster.on_host.stay import Stay
from swarm.executors.base import Assignment
from swarm.gateway.client import CoordinatorClient


@pytest.fixture
def stay(bench, tmp_path):
    bench.agent('echo "$SWARM_ATTEMPT" >> "attempt-$SWARM_ATTEMPT"')
    (tmp_path / "seat").mkdir()
    base = bench.project.git("rev-parse", "HEAD")
    settings = {
        "shallow": "",
        "config": "",
        "excludes": b"",
        "setup": None,
        "copied": None,
        "gate_seconds": 60,
    }
    made = Stay(
        tmp_path / "seat", Invitation(run="r-123456", first_commit=base, lost_after=60, **settings), 1
    )
    bench.project.git("bundle", "create", "-q", str(tmp_path / "bundle"), "main")
    made.receive(read_part(tmp_path / "bundle", 0))
    yield made
    made.close()


@pytest.fixture
def perform(stay, bench):
    first = Assignment(
        **dict.fromkeys(("task", "title", "worker"), "x"),
        attempt=1,
        workspace=7,
        base=bench.project.git("rev-parse", "HEAD"),
        doer=AgentSpec("bot"),
        follow_up="Go on",
        prompt="The whole packet",
        limits=Limits(60, 60),
    )
    stay._has_probed = True  # there is no coordinator

    def perform(number, **changes):
        order = Order(
            stay.id,
            f"ticket-{number}",
            replace(first, count=number, attempt=number, **changes),
            CoordinatorClient("", 0),
        )
        return stay.perform(order, threading.Semaphore(), lambda: False).result

    return perform


def test_an_order_that_arrives_twice_runs_once(perform, bench):
    assert perform(1).work.changed == ["attempt-1"]
    assert perform(1) is None
    assert len(bench.prompts("worker")) == 1


def test_after_an_attempt_elsewhere_the_worker_gets_the_whole_packet_and_no_stale_work(perform, stay, bench):
    perform(1)
    elsewhere = bench.project.git("rev-parse", "HEAD")
    assert perform(3, earlier=elsewhere, conversation="bot of-another-host").work.changed == ["attempt-3"]
    assert bench.prompts("worker")[-1] == "The whole packet"


def test_work_stops_when_the_coordinator_goes_silent(perform, stay):
    stay.lost_after = 0.3
    assert perform(1, doer="sleep 600").reply.ending == "cancelled"


def test_a_host_keeps_few_folders_and_gives_a_retry_the_one_it_had(tmp_path):
    def number(asked_as):
        with Folders(tmp_path / "folders.json", 2).one_for(asked_as) as folder:
            return folder.number

    assert list(map(number, [500, 600, 500, 700, 500])) == [1, 2, 1, 2, 1]
    (tmp_path / "folders.json").write_text("")  # as after a power cut
    assert number(700) == 1
