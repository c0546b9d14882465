import pytest

from swarm.processes import reap
from swarm.state_folder import user_state
from tests.swarm.bench import Bench


@pytest.fixture
def bench(project, tmp_path, monkeypatch):
    out = tmp_path / "out"
    out.mkdir()
    monkeypatch.setenv("OUT", str(out))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    made = Bench(project, out)
    yield made
    for process in made.started:
        process.kill()
        process.wait()
        process.stdout.close()
    for run in {
        lease.stem for lease in user_state().glob("workspaces/*/leases/*")
    }:  # in this test's own home
        reap(run)
