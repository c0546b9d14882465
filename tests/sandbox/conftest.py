import threading

import pytest

from swarm.processes import run_process
from tests.support.sandboxes import sandbox_of


@pytest.fixture
def work(tmp_path):
    """Stands for a workspace, in our state folder."""
    folder = tmp_path / "state" / "work space"
    (folder / "tmp").mkdir(parents=True)
    return folder


@pytest.fixture
def shell(project, work, tmp_path):
    """Run a script in a sandbox made now, so that it follows what the test has set up."""

    def run(script, as_worker=False, **config):
        sandbox = sandbox_of(project, tmp_path / "state", **config).allowing(work)
        return run_process(
            ["sh", "-c", script],
            cwd=work,
            env={"TMPDIR": str(work / "tmp")},
            owner="test/1",
            log=tmp_path / "log",
            seconds=120,
            stop=threading.Event(),
            sandbox=sandbox.for_worker() if as_worker else sandbox,
        )

    return run
