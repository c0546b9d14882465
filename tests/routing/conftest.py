from tests.agents.conftest import turn
from tests.swarm.conftest import bench

__all__ = ["bench", "turn"]
