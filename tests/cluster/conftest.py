import pytest

from support.ray_cluster import RayCluster


@pytest.fixture(scope="module")
def ray_cluster():
    with RayCluster() as cluster:
        yield cluster
