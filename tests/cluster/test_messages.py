"""What passes between a coordinator and a host, and the settings that say where."""

import pickle
import random
import subprocess
import sys
from dataclasses import replace

import pytest
from pydantic import ValidationError

from hive.errors import Refusal
from swarm.cluster.messages import JobRequest, PackPart
from swarm.cluster.transfer import Transfer, refs_under
from swarm.config import ClusterConfig
from swarm.gateway.client import CoordinatorClient
from swarm.judge.running import GateRequest
from tests.support.project import Project


def test_a_damaged_pack_or_one_without_its_base_is_refused_and_sets_no_ref(project, tmp_path):
    project.commit({"one": "1"})
    theirs, folder = project.clone(tmp_path / "theirs"), tmp_path / "packs"
    folder.mkdir()
    project.commit({"two": "2"})
    tip, base = project.git("rev-parse", "HEAD", "HEAD^").split()
    refs = {"refs/taken/tip": tip, "refs/heads/main": tip}
    whole = Transfer(project.root, folder, "").pack(refs, [base])

    def receive(into, data):
        part = PackPart(replace(whole.pack, size=len(data)), 0, data)
        Transfer(into.root, folder, "refs/taken/").receive(part)

    empty = Project.create(tmp_path / "empty")
    with pytest.raises(Refusal, match=base):
        receive(empty, whole.data)
    for cut in random.Random(1).sample(range(len(whole.data)), 15):
        with pytest.raises(Refusal):
            receive(theirs, whole.data[:cut])
    assert refs_under(theirs.root, "refs/taken/") == refs_under(empty.root, "refs/taken/") == {}
    receive(theirs, whole.data)
    assert theirs.git("rev-parse", "refs/taken/tip", "main").split() == [tip, base]
    assert not list(folder.iterdir())


def test_the_scheduler_handles_a_job_without_opening_it():
    job = JobRequest("session", "job", GateRequest("abc", []), CoordinatorClient("host", 1, "hsw_secret"))
    look = "import pickle, sys; print(pickle.load(sys.stdin.buffer), *sys.modules)"
    seen = subprocess.check_output([sys.executable, "-c", look], input=pickle.dumps(job)).decode()
    assert "swarm.cluster.messages" in seen and "swarm.gateway.client" not in seen and "hsw_" not in seen


def test_settings_as_people_write_them():
    assert ClusterConfig(checkouts="/srv/shop").checkouts == ["/srv/shop"]
    assert ClusterConfig(tools_host="[::1]").tools_host == "::1"
    for host in ("0.0.0.0", "::", "", "build-1:9000", "http://build-1"):
        with pytest.raises(ValidationError, match="at which hosts reach"):
            ClusterConfig(tools_host=host)
