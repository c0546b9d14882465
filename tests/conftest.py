import gc
import os

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from hive.session import open_session
from tests.support.project import PATIENCE, Project

pytest_plugins = ["tests.support.clients", "tests.support.clock", "tests.support.sandboxes"]

gc.set_threshold(100_000)  # as the command does; by default, searching the imported modules slows every test

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

KEPT = ("PATH", "LANG", "LC_ALL", "TMPDIR", "CI", "GIT_DEFAULT_REF_FORMAT", "PYTEST_CURRENT_TEST")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Give every test an empty home and a clean environment: no real config, key or agent is reached."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name not in KEPT:
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (folder / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    return folder


@pytest.fixture(autouse=True)
def same_on_a_busy_machine(monkeypatch):
    """What the product decides by how long something took, it decides as on a fast machine."""
    for name in (
        "learning.repository.index.SECONDS",
        "learning.repository.sharing.SECONDS",
        "mail.reservations.queue.LEASE_SECONDS",
        "swarm.judge.footprint.MIN_SHARED_SECONDS",
        "swarm.judge.likely_failures.MIN_GATE_SECONDS",
    ):
        monkeypatch.setattr(name, PATIENCE)


@pytest.fixture
def project(tmp_path):
    made = Project.create(tmp_path / "project")
    made.commit({"README.md": "# Project\n"}, "Start")
    return made


@pytest.fixture
def session(project):
    with open_session(project.root) as opened:
        yield opened


@pytest.fixture
def alone_with_stored_runs():
    """Copies of a stored run share its id, by which one test would end the processes of another."""
    with FileLock(f"/tmp/hiveswarm-stored-runs-{os.getuid()}.lock"):
        yield
