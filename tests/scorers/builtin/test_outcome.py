import pytest

from support.commands import score_with
from support.scoring import brief, run_calling
from support.telemetry import Trace, fullsend_trace


def test_a_failed_root_fails():
    trace = Trace()
    trace.chat(trace.agent(failed=True))
    assert brief(score_with("outcome", trace.run())) == "fail run_failed"


def test_recovered_errors_pass():
    trace = Trace()
    root = trace.agent()
    trace.chat(root, failed=True)
    trace.tool("get", root, error="timeout")
    trace.chat(root)
    assert brief(score_with("outcome", trace.run())) == "pass"


@pytest.mark.parametrize("flag", ["orphaned", "incomplete"])
def test_a_partial_run_skips(flag):
    assert brief(score_with("outcome", run_calling(**{flag: True}))) == f"skip {flag}"


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"exit_code": 1}, "pass"),
        ({"fullsend.transcript_error": True}, "fail run_failed"),
        ({"fullsend.prescript.skipped": True}, "skip prescript_skipped"),
    ],
)
def test_fullsend(attributes, expected):
    assert brief(score_with("outcome", fullsend_trace(attributes=attributes).run())) == expected
