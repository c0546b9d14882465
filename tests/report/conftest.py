from tests.swarm.conftest import bench
from tests.ui.conftest import tab

__all__ = ["bench", "tab"]
