"""Packages are checked after a run, so that the next one need not read them all."""

import os
import threading

import pytest

from hive.git import git
from hive.repo import Repo
from swarm.config import Config
from swarm.environments import files, seals
from swarm.workspace.context import open_context
from swarm.workspace.workspace import Workspace
from tests.environments.bench import Bench, save

SETUP = "mkdir -p node_modules/dep && echo good > node_modules/dep/index.js"


@pytest.fixture
def workspace(project):
    project.write({".gitignore": "node_modules\n"})
    save(project)
    config = Config.model_validate({"worktree": {"setup": SETUP}})
    with open_context(Repo.find(project.root), "r-1", config) as context:
        yield Workspace(context, 1)


def head(workspace):
    return git(workspace.context.root, "rev-parse", "HEAD")


def reset(workspace):
    """Returns the package's file."""
    workspace.reset(head(workspace), workspace.context.logs / "log", threading.Event())
    return workspace.path / "node_modules/dep/index.js"


def end_run(workspace):
    workspace.give_back()
    workspace.context.pool.seal()


def test_the_next_run_reads_no_package_file_but_its_second_task_does(workspace, monkeypatch):
    reset(workspace)
    end_run(workspace)
    with monkeypatch.context() as patch:
        patch.setattr(files, "walk", lambda folder: pytest.fail(f"{folder} was read"))
        file = reset(workspace)
    file.write_text("edited")
    assert reset(workspace).read_text() == "good\n"


def test_what_a_worker_edited_is_not_sealed(workspace):
    reset(workspace).write_text("edited")
    end_run(workspace)
    assert reset(workspace).read_text() == "good\n"


def test_a_clean_up_of_the_disk_breaks_the_seal(workspace):
    file = reset(workspace)
    end_run(workspace)
    file.unlink()
    assert reset(workspace).read_text() == "good\n"


def test_a_seal_does_not_outlast_a_run_that_only_checked_out(workspace):
    file = reset(workspace)
    end_run(workspace)
    workspace.check_out(head(workspace))
    file.write_text("edited")
    workspace.give_back()
    assert reset(workspace).read_text() == "good\n"


def test_a_seal_keeps_no_go_program_that_an_earlier_run_installed(project, tmp_path):
    project.commit({"go.mod": "module app\n", "requirements.txt": ""})
    bench, mark = Bench(project, tmp_path / "workspace"), tmp_path / "idle.json"
    bench.reset()
    program = bench.sh('mkdir "$GOBIN"; touch "$GOBIN/app"; echo "$GOBIN/app"')
    bench.environment.leave(mark)
    seals.seal(mark)
    bench.reset(sealed=seals.break_seal(mark))
    assert not os.path.exists(program)
