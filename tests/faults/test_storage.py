"""A full disk, and a damaged database."""

import resource
import sys
from contextlib import closing

import pytest
import requests

from support.pipeline import Pipeline
from support.processes import eventually, http
from support.telemetry import fullsend_trace
from tracescore.core.errors import UserError


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can change another process's limits")
def test_a_disk_that_fills_and_then_frees_up(serve):
    service, accepted, refused = serve(settle="2s"), fullsend_trace(), fullsend_trace()
    service.send(accepted.request())
    # From here on every write to a file fails, the log's included.
    limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))

    with pytest.raises(requests.HTTPError, match="503"):
        service.send(refused.request())
    eventually(lambda: service.metric("tracescore_storage_errors_total"))
    assert http.get(f"http://{service.admin}/healthz").status_code == 200

    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
    service.send(refused.request())
    rows = service.wait_for_rows(4)
    assert [row["trace_id"] for row in rows] == [accepted.id.hex()] * 2 + [refused.id.hex()] * 2


@pytest.mark.parametrize("name", ["buffer.db", "ledger.db"])
@pytest.mark.parametrize("intact_bytes", [0, 100, 4096])
def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path, name, intact_bytes):
    with closing(Pipeline(tmp_path)) as service:
        service.send(fullsend_trace())
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(damaged := content[:intact_bytes].ljust(len(content), b"\xff"))

    with pytest.raises(UserError, match=f"{name} is damaged .* restore it from a backup"):
        Pipeline(tmp_path).wait(5)
    assert (tmp_path / name).read_bytes() == damaged
