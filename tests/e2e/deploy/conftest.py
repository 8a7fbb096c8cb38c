import itertools

import pytest

from support.containers import Host, Image
from support.kubernetes import ApiServer, Etcd, operator_definitions

_namespaces = (f"restricted-{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def host(tmp_path, image):
    return Host(tmp_path, image)


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with Etcd(folder) as etcd, ApiServer(folder, etcd) as server:
        server.must(f"kubectl create --filename {operator_definitions()} 2>&1")
        server.must("kubectl wait --for condition=Established crd --all --timeout 120s")
        yield server


@pytest.fixture
def cluster(api_server):
    """With a new namespace that enforces the `restricted` pod security level."""
    api_server.use_restricted_namespace(next(_namespaces))
    return api_server
