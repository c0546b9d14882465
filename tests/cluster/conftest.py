import pytest

from tests.support.dask_cluster import DaskCluster
from tests.swarm.conftest import bench

__all__ = ["bench"]


@pytest.fixture(scope="package")
def shared_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    made = DaskCluster(folder, {"OUT": str(folder / "out")})
    yield made
    made.close()


@pytest.fixture
def cluster(shared_cluster, bench):
    """Hosts a and b, with no config, whose $OUT is this test's."""
    (shared_cluster.folder / "out").unlink(missing_ok=True)
    (shared_cluster.folder / "out").symlink_to(bench.out)
    for name in "ab":
        shared_cluster.config(name, "")
    shared_cluster.add("a", "b")
    return shared_cluster
