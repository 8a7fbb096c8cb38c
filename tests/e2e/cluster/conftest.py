import pytest

from support.fleet import Fleet
from support.kafka import Kafka
from support.postgres import Postgres


@pytest.fixture(scope="package")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="package")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def fleet(tmp_path, kafka, postgres, stack):
    return Fleet(tmp_path, kafka, postgres, stack)
