import os
import sys
import threading
from itertools import count
from pathlib import Path

import pytest

from tests.environments.bench import Bench

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))


@pytest.fixture(autouse=True)
def offline(home, tmp_path, monkeypatch):
    """Python packages come from one folder. The interpreter is ours, without our packages."""
    (tmp_path / "wheels").mkdir()
    settings = {
        "PATH": f"{Path(sys.executable).resolve().parent}:{os.environ['PATH']}",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(tmp_path / "wheels"),
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(tmp_path / "wheels"),
        "npm_config_offline": "true",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
        "GOPROXY": "off",
        "RUSTUP_HOME": RUSTUP_HOME,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    (home / ".config/uv").mkdir(parents=True)
    (home / ".config/uv/uv.toml").write_text("no-index = true\n")


@pytest.fixture
def workspace(project, tmp_path):
    """Makes a prepared workspace of the project, after the templates of earlier ones are saved."""
    numbers, older = count(), set(threading.enumerate())

    def wait():
        for thread in set(threading.enumerate()) - older:
            thread.join()

    def make(setup=None):
        bench = Bench(project, tmp_path / "workspaces" / str(next(numbers)), setup)
        bench.notes = bench.reset()
        wait()
        return bench

    yield make
    wait()
