"""`include_delegates`, live and in files."""

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from support.chats import VERIFY_FIRST, delegate, labels_on, manifest_text, scored_file, turn
from support.telemetry import new_id

MANIFEST = manifest_text(VERIFY_FIRST, include_delegates=True)


@pytest.fixture
def labels(pipeline, tmp_path):
    """Sends the traces 8 s apart with a crash after each, and checks that a file gives the same."""

    def labels(traces, manifest=MANIFEST):
        service = pipeline(manifest, settings={"history_wait": "30s"})
        for trace in traces:
            service.send(trace)
            service.wait(8)
            service.crash()
        service.wait(60)
        service.wait(60)
        live = labels_on([score.row() for score in service.scores], traces, "first")
        assert live == labels_on(scored_file(tmp_path, traces, manifest), traces, "first")
        return live

    return labels


@pytest.mark.parametrize("step", [1, -1], ids=["the caller first", "the delegate first"])
@pytest.mark.parametrize(("own", "label"), [(["verify", "ask"], "pass"), (["ask"], "fail")])
def test_a_delegates_calls_count_as_the_callers_and_as_its_own(labels, step, own, label):
    caller = turn(None, 0, *own)
    assert labels([caller, delegate(caller, "refund")][::step])[::step] == [label, "fail"]


def test_a_delegates_delegate_counts_though_neither_has_a_manifest(labels):
    caller = turn(None, 0, "ask")
    middle = delegate(caller, "ask")
    traces = [delegate(middle, "refund", agent="bank"), caller, middle]
    assert labels(traces, manifest_text(VERIFY_FIRST, agent="support", include_delegates=True)) == ["", "fail", ""]


def test_without_the_key_they_do_not(labels):
    caller = turn(None, 0, "ask")
    assert labels([delegate(caller, "refund"), caller], manifest_text(VERIFY_FIRST)) == ["fail", "pass"]


def test_a_later_turn_sees_what_an_earlier_turns_delegate_did(labels):
    first, second = turn("a", 0, "ask"), turn("a", 1, "refund")
    assert labels([second, delegate(first, "verify"), first]) == ["pass"] * 3


def test_a_remote_agent_that_never_reported_gives_no_pass(labels):
    caller = turn(None, 0, "ask")
    caller.agent("billing", caller.tools[0], kind=Span.SPAN_KIND_CLIENT, start=1, end=2)
    assert labels([caller]) == ["skip"]


def test_an_agent_whose_caller_is_lost_gives_no_pass(labels):
    caller = turn(None, 0, "ask")
    stray = delegate(caller, "refund")
    stray.spans[0].parent_span_id = new_id()
    assert labels([stray, caller]) == ["fail", "skip"]
