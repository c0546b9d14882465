import os

import pytest
from hypothesis import settings

from hive.session import open_session
from tests.support.project import Project

pytest_plugins = ["tests.support.clients", "tests.support.sandboxes"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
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


@pytest.fixture
def project(tmp_path):
    made = Project.create(tmp_path / "project")
    made.commit({"README.md": "# Project\n"}, "Start")
    return made


@pytest.fixture
def session(project):
    with open_session(project.root) as opened:
        yield opened
