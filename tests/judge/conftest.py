from tests.swarm.conftest import bench

__all__ = ["bench"]
