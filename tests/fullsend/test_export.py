import threading

import pytest
from structlog.testing import capture_logs

from support.commands import score_with
from support.stand_in import Answer
from support.telemetry import fullsend_trace, write_traces
from tracescore.fullsend.export import export


@pytest.fixture
def endpoint(stand_in):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": stand_in.url}


@pytest.fixture
def scores():
    return [score_with("run_health", fullsend_trace().run())]


def test_only_new_rows_are_exported(job, stand_in, endpoint):
    job.ledger_file.write_text(f"{job.trace.id.hex()}|trace_fitness|em-001@1\n")
    for _ in range(2):
        job.measure(**endpoint)
    [span] = stand_in.accepted_spans()
    assert (span.name, span.parent_span_id) == ("fullsend.eval_measure", job.trace.root.span_id)
    assert "run_health" in str(span.events)


@pytest.mark.parametrize(
    ("traceparent", "held_back"),
    [
        ("00-{}-00f067aa0ba902b7-00", True),
        (" 00-{}-00f067aa0ba902b7-02\n", True),
        ("00-{}-00f067aa0ba902b7-01", False),
        ("00-{}-0000000000000000-00", False),
        ("{}-00", False),
    ],
)
def test_scores_on_an_unsampled_inbound_trace_stay_local(job, stand_in, endpoint, traceparent, held_back):
    other = fullsend_trace()
    write_traces(job.telemetry, [job.trace, other])
    job.measure(TRACEPARENT=traceparent.format(job.trace.id.hex()), **endpoint)
    assert len(job.rows()) == 4
    exported = {span.trace_id for span in stand_in.accepted_spans()}
    assert exported == ({other.id} if held_back else {job.trace.id, other.id})


@pytest.mark.parametrize(
    ("status", "env", "cause"),
    [(401, {}, "HTTP 401"), (400, {}, "HTTP 400"), (200, {"OTEL_EXPORTER_OTLP_TIMEOUT": "soon"}, "milliseconds")],
)
def test_a_failed_export_is_a_warning(job, stand_in, endpoint, status, env, cause):
    stand_in.answer = lambda _: Answer(status)
    logs = job.measure(OTEL_EXPORTER_OTLP_HEADERS="key=hunter2", **endpoint, **env).stderr
    assert cause in logs
    assert "hunter2" not in logs
    assert len(job.rows()) == len(job.lines()) == 2


def test_a_brief_outage_is_waited_out(scores, stand_in, endpoint, clock):
    stand_in.answer = lambda _: Answer(503 if len(stand_in.received) < 3 else 200)
    export(scores, endpoint, clock)
    assert len(stand_in.accepted_spans()) == 1


def test_a_pause_past_the_limit_is_not_taken(scores, stand_in, endpoint, clock):
    stand_in.answer = lambda _: Answer(429, headers={"Retry-After": 15})
    export(scores, endpoint, clock)
    assert len(stand_in.received) == 1


def test_a_silent_endpoint_is_given_up_on_and_delays_no_other(scores, stand_in, endpoint, clock, stack):
    released, logs_came = threading.Event(), threading.Event()
    stack.callback(released.set)
    stand_in.answer = lambda request: (logs_came.set() if request.path == "/v1/logs" else released.wait(), Answer())[1]
    with capture_logs() as logs:
        export(scores, endpoint | {"OTEL_LOGS_EXPORTER": "otlp"}, clock, seconds=0.05)
    assert (logs[0]["destination"], logs[0]["error"]) == ("otlp-traces", "gave up after 0.05 s")
    assert logs_came.wait(5)
