import os
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings
from pydantic import SecretStr

from support.clock import FakeClock
from support.pipeline import Pipeline
from support.postgres import scratch_schema
from support.service import Tracescore
from support.stand_in import StandIn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OTEL_", "TRACESCORE_", "TRACEPARENT"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def stand_in(stack):
    return stack.enter_context(StandIn())


@pytest.fixture
def serve(tmp_path, stack):
    """Starts `tracescore serve`, with the arguments of `Tracescore`."""
    return lambda *flags, **options: stack.enter_context(Tracescore(tmp_path, *flags, **options))


@pytest.fixture
def ledger_place(tmp_path, stack):
    """A new ledger: on SQLite, or on the PostgreSQL server with which the cluster suite runs these tests again."""
    server = os.environ.get("TEST_POSTGRES_URL")
    return SecretStr(stack.enter_context(scratch_schema(server))) if server else tmp_path


@pytest.fixture
def pipeline(tmp_path, ledger_place, stack):
    """Builds a `Pipeline`, with its arguments."""
    return lambda *arguments, **options: stack.enter_context(
        closing(Pipeline(tmp_path, *arguments, place=ledger_place, **options))
    )
