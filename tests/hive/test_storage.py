"""A disk that fills up, and a repository that cannot be written."""

import json
import os
import shutil
from pathlib import Path

import pytest

from hive.errors import EXPECTED, as_refusal
from hive.repo import Repo
from hive.session import open_session
from hive.store import Store
from hive.tools import hive_create
from tests.support.disk import full_disk


def test_a_full_disk_while_flushing_loses_nothing_and_leaves_nothing_in_the_way(hive):
    hive.new("Flushed")
    hive.store.flush()
    hive.new("Kept", description=os.urandom(20_000).hex())
    with full_disk(20_000):
        with pytest.raises(OSError, match="too large"):
            hive.store.flush()
        with pytest.raises(EXPECTED):
            hive.new("Refused")
    assert "garbage: 0" in hive.git("count-objects", "-v")
    hive.store.flush()
    shutil.rmtree(hive.store.repo.state_dir)
    hive.store.refresh()
    assert hive.titles() == ["Flushed", "Kept"]


def test_a_run_that_fills_the_disk_says_so_and_can_be_resumed(project, tmp_path):
    subtasks = [{"title": name, "files": [name], "run": f"echo done > {name}"} for name in "ab"]
    (tmp_path / "plan.json").write_text(json.dumps({"epic": {"title": "Two"}, "subtasks": subtasks}))
    with open_session(project.root) as session:
        hive_create(session, "Makes the tables")
    with full_disk(800_000):  # the write-ahead log outgrows this during the run
        stopped = project.swarm("orchestrate", "swarm", "--plan", tmp_path / "plan.json", code=1)
    assert "free disk space" in stopped.stderr
    run = json.loads(project.swarm("orchestrate", "resume", "--json").stdout)
    assert project.git("ls-tree", "--name-only", run["branch"]).split() == ["README.md", "a", "b"]


def test_a_read_only_repository_gives_a_clear_error_and_loses_nothing(hive, monkeypatch):
    hive.new("Kept")
    hive.store.db.close()
    repo, user = hive.store.repo, os.geteuid()
    paths = [repo.state_dir, *repo.state_dir.iterdir()]
    for path in paths:
        path.chmod(0o555)
    monkeypatch.chdir(repo.common_dir)  # the folders above are closed to other users
    os.seteuid(user or 65_534)  # root may write anything
    try:
        with pytest.raises(EXPECTED) as caught:
            Store(Repo(Path(".."), Path("."))).record("note", "n", {}, "someone")
    finally:
        os.seteuid(user)
    assert "write access" in as_refusal(caught.value).message
    for path in paths:
        path.chmod(0o755)
    hive.store.connect()
    assert hive.titles() == ["Kept"]
