"""The commit guard beside the tools that manage git's hooks."""

import os
import subprocess
from pathlib import Path

import pytest

from cli.setup.guard import examine_guard
from cli.setup.install import set_up
from mail.tools import swarmmail_reserve
from tests.support.clients import BIN
from tests.support.project import SWARM


@pytest.fixture(autouse=True)
def held(session, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(SWARM).parent}{os.pathsep}{os.environ['PATH']}")
    swarmmail_reserve(session.acting_as("other"), ["README.md"])


@pytest.fixture
def install_husky(project):
    if not (BIN / "husky").exists() and not os.environ.get("CI"):
        pytest.skip("husky is not installed: run `make clients`")
    return lambda: subprocess.run([BIN / "husky"], cwd=project.root, check=True)


def guard(project, *, remove=False):
    set_up(["git"], project.root, remove=remove, dry_run=False)


def is_refused(project):
    project.write({"README.md": "Changed\n"})
    done = subprocess.run(["git", "commit", "-am", "Edit"], cwd=project.root, capture_output=True, text=True)
    return bool(done.returncode) and "reserved" in done.stderr


@pytest.mark.parametrize(
    ("script", "is_installed"), [("touch ran", True), ("#!/bin/sh\ntouch ran\n", False), (None, True)]
)
def test_the_guard_survives_huskys_install(project, install_husky, script, is_installed):
    path = project.root / ".husky/pre-commit"
    if script:
        project.commit({".husky/pre-commit": script})
    if is_installed:
        install_husky()
    guard(project)
    guard(project)
    install_husky()
    project.commit({"free.txt": ""})
    assert (project.root / "ran").exists() == bool(script)
    assert is_refused(project)
    assert [found.status for found in examine_guard(project.root)] == ["ok"]
    guard(project, remove=True)
    assert (path.read_text() if path.exists() else None) == script
    assert not (project.root / ".git/hooks/pre-commit").exists()
    assert not is_refused(project) and not list(examine_guard(project.root))


def test_doctor_notices_that_another_tool_replaced_the_hook(project):
    guard(project)
    (project.root / ".git/hooks/pre-commit").write_text("#!/bin/sh\ntrue\n")
    (found,) = examine_guard(project.root)
    assert found.status == "warning" and "swarm setup git" in found.detail
    guard(project)
    assert is_refused(project)


LOCAL_CONFIGS = [
    ("lefthook-local.yml", None),
    (
        "lefthook-local.yml",
        "\ufeff# Mine\r\npre-commit:\r\n    commands:\r\n        mine:\r\n            run: 'true'\r\n",
    ),
    (".lefthook-local.yaml", "---\npre-commit:\n  jobs:\n    - run: 'true'"),
    ("lefthook-local.toml", "[pre-commit.commands]\nmine = { run = 'true' }\n"),
    ("lefthook-local.json", '{"pre-commit": {"commands": {"mine": {"run": "true"}}}}'),
]


@pytest.mark.parametrize(("name", "text"), LOCAL_CONFIGS)
def test_the_guard_survives_lefthooks_install(project, name, text):
    def install():
        subprocess.run(["lefthook", "install", "--force"], cwd=project.root, check=True, capture_output=True)

    project.commit({"lefthook.yml": "pre-commit:\n  commands:\n    theirs:\n      run: touch .git/ran\n"})
    path = project.root / name
    if text:
        path.write_bytes(text.encode())
        install()
    guard(project)
    guard(project)
    install()
    assert text or project.git("status", "--porcelain") == ""
    project.commit({"free.txt": ""})
    assert (project.root / ".git/ran").exists()
    assert is_refused(project)
    assert [found.status for found in examine_guard(project.root)] == ["ok"]
    guard(project, remove=True)
    assert (path.read_bytes().decode() if path.exists() else None) == text
    assert not is_refused(project)
