from dataclasses import replace

import pytest

from support.telemetry import fullsend_trace


@pytest.mark.parametrize("journal_size", [100, 2**20], ids=["moved to chunks", "in the journal"])
@pytest.mark.parametrize("crash", [False, True])
def test_spans_that_arrive_while_their_trace_is_examined_are_kept(pipeline, monkeypatch, journal_size, crash):
    service, trace = pipeline(), fullsend_trace()
    service.send(trace)
    first_run = len(trace.spans)
    trace.fullsend(parent=trace.root, unmatched=True)
    load = service.buffer.load

    def load_while_a_request_arrives(snapshots):
        service.send(trace, trace.spans[first_run:])
        service.buffer.limits = replace(service.buffer.limits, journal_size=journal_size)
        return load(snapshots)

    with monkeypatch.context() as patch:
        patch.setattr(service.buffer, "load", load_while_a_request_arrives)
        service.wait(2)
    assert service.labels() == ["pass", "pass"]
    if crash:
        service.crash()
    service.wait(3)
    assert service.labels() == ["pass", "pass", "pass", "fail"]
    assert service.buffer.state().size == 0


def test_a_full_buffer_does_not_close_runs_whose_spans_may_be_in_transit(pipeline):
    service, trace = pipeline(limits={"size": 100}), fullsend_trace(unmatched=True)
    service.send(trace, trace.spans[:-1])
    with service.buffer.in_transit.request():
        service.wait(10)
        assert service.labels() == []
        service.wait(25)
        assert service.buffer.state().size == 0
