import pytest
from cluster import running_cluster
from pods import PROGRAMS


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not PROGRAMS["otelcol-firstfault"].exists():
        pytest.skip("run collector-config/build first (it needs Go)")
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running
