"""What passes between a coordinator and a host, and the settings that say where."""

import pickle
import random
import subprocess
import sys

import pytest
from pydantic import ValidationError

from hive.errors import Refusal
from swarm.cluster.bundles import read_bundle, refs_under, write_bundle
from swarm.cluster.messages import Order
from swarm.config import ClusterConfig
from swarm.gateway.client import CoordinatorClient
from swarm.judge.running import GateRequest
from tests.support.project import Project


def test_a_damaged_bundle_or_one_without_its_base_is_refused_and_names_nothing(project, tmp_path):
    project.commit({"one": "1"})
    theirs, path = project.clone(tmp_path / "theirs"), tmp_path / "bundle"
    project.commit({"two": "2"})
    write_bundle(project.root, path, ["refs/heads/main"], [project.git("rev-parse", "HEAD^")])
    whole, chance = path.read_bytes(), random.Random(1)

    def read(into, data):
        path.write_bytes(data)
        return read_bundle(into.root, path, lambda *_: "refs/taken/tip")

    with pytest.raises(Refusal, match="builds on commit"):
        read(Project.create(tmp_path / "empty"), whole)
    for cut in chance.sample(range(len(whole)), 15):
        with pytest.raises(Refusal):
            read(theirs, whole[:cut])
    with pytest.raises(Refusal, match="damaged"):
        read(theirs, whole.replace(b" refs/", b"\xff refs/"))
    assert refs_under(theirs.root, "refs/taken/") == []
    assert read(theirs, whole) == ["refs/taken/tip"]


def test_the_scheduler_handles_an_order_without_opening_it():
    order = Order("stay", "ticket", GateRequest("abc", []), CoordinatorClient("host", 1, "hsw_secret"))
    look = "import pickle, sys; print(pickle.load(sys.stdin.buffer), *sys.modules)"
    seen = subprocess.check_output([sys.executable, "-c", look], input=pickle.dumps(order)).decode()
    assert "swarm.cluster.messages" in seen and "swarm.gateway.client" not in seen and "hsw_" not in seen


def test_settings_as_people_write_them():
    assert ClusterConfig(checkouts="/srv/shop").checkouts == ["/srv/shop"]
    assert ClusterConfig(tools_host="[::1]").tools_host == "::1"
    for host in ("0.0.0.0", "::", "", "build-1:9000", "http://build-1"):
        with pytest.raises(ValidationError, match="at which hosts reach"):
            ClusterConfig(tools_host=host)
