"""The real process, killed under load and out of disk space."""

import random
import resource
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support.processes import eventually, http
from support.telemetry import fullsend_trace, trace_request


def send_until_killed(service, pending, enough, acknowledged_enough):
    """A request leaves `pending` once it is acknowledged."""
    for count in range(1, len(pending) + 1):
        service.send(pending[0])
        pending.pop(0)
        if count == enough:
            acknowledged_enough.set()


def test_kill_9_under_load(serve, stand_in):
    chance, service = random.Random(1), serve(env={"OTEL_EXPORTER_OTLP_ENDPOINT": stand_in.url})
    traces = [fullsend_trace(unmatched=number % 3 == 0) for number in range(300)]
    spans = [span for trace in traces for span in reversed(trace.spans)]
    pending = [trace_request(spans[start : start + 7], "fullsend") for start in range(0, len(spans), 7)]

    for _ in range(3):
        acknowledged_enough = threading.Event()
        with ThreadPoolExecutor(1) as sender:
            sending = sender.submit(send_until_killed, service, pending, chance.randint(40, 70), acknowledged_enough)
            assert acknowledged_enough.wait(60), sending.exception(0)
            time.sleep(chance.uniform(0, 0.02))
            service.kill()
        assert isinstance(sending.exception(), requests.RequestException), "the kill must cut the sending short"
        service.start()
    assert pending, "every kill must land while there are new spans to send"
    for request in pending:
        service.send(request)

    eventually(lambda: len({span.span_id for span in stand_in.accepted_spans()}) == 600)
    rows = service.wait_for_rows(600)
    assert Counter(row["trace_id"] for row in rows) == {trace.id.hex(): 2 for trace in traces}
    assert Counter(row["label"] for row in rows) == {"pass": 500, "fail": 100}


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
