import threading

import pytest

from swarm.agents import Limits, TurnRequest, run_agent
from swarm.routing import Router, RoutingConfig
from tests.support.project import PATIENCE


@pytest.fixture
def turn(project, tmp_path):
    """Run one turn of an agent in the project."""

    def run(agent, prompt, *, config=None, role="worker", limits=None, stop=None, actions=None, **more):
        spec = Router(RoutingConfig(**config or {})).spec(agent)
        limits = Limits(**{"seconds": PATIENCE, "silence_seconds": PATIENCE} | (limits or {}))
        job = TurnRequest(prompt, project.root, role, "w1", "test/1", tmp_path / "log", limits, **more)
        told = [] if actions is None else actions
        return run_agent(spec, job, stop or threading.Event(), lambda action, _: told.append(action))

    return run
