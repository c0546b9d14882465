import pytest

from tests.hive.clones import Clone
from tests.support.project import Project


@pytest.fixture
def remote(project, tmp_path):
    return project.clone(tmp_path / "remote.git", "--bare")


@pytest.fixture
def clone(remote, tmp_path):
    """Makes a clone of the remote, with an open session and a clock of its own."""
    made = []

    def make(*options, root=None):
        checkout = Project(root) if root else remote.clone(tmp_path / f"clone-{len(made)}", *options)
        made.append(Clone(checkout, f"agent-{len(made)}"))
        return made[-1]

    yield make
    for one in made:
        one.store.db.close()


@pytest.fixture
def hive(project, clone):
    return clone(root=project.root)
