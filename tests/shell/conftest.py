import pytest

from tests.shell.terminal import Terminal
from tests.swarm.conftest import bench

__all__ = ["bench"]


@pytest.fixture
def terminal(project):
    """Opens `swarm`, or another program, on a pseudo-terminal in the project."""
    opened = []

    def start(*args, folder=project.root, **options):
        opened.append(Terminal(folder, *args, **options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
