"""Pauses for approval, as real frameworks record them: a paused run, its resumption, and one more turn."""

import pytest

from support.commands import score_with
from support.scoring import brief
from support.telemetry import FIXTURES, Trace
from support.transcripts import after, stored
from tracescore.core.run.conversation import conversation_of
from tracescore.receiver.files import read_traces, runs_in

FRAMEWORKS = pytest.mark.parametrize("framework", ["pydantic-ai", "langgraph", "openai-agents"])


def recorded(name):
    traces = read_traces([FIXTURES / "approvals" / f"{name}.jsonl.gz"], pytest.fail)
    runs = [run for trace_id, records in traces for run in runs_in(trace_id, records, ())]
    return sorted(runs, key=lambda run: run.root.start_ns)


def ran(calls):
    return [(call.name, call.ran) for call in calls]


def policy(run, **rule):
    return brief(score_with("tool_policy", run, rules=[rule]))


@FRAMEWORKS
@pytest.mark.parametrize("decision", ["approved", "denied", "denied-in-own-words"])
def test_a_call_counts_once_and_ran_only_if_approved(framework, decision):
    paused, resumed, later = runs = recorded(f"{framework}-{decision}")
    approved = decision == "approved"
    both = [("verify_identity", True), ("issue_refund", approved)]

    assert (paused.paused, paused.outcome, paused.output) == (True, "ok", None)
    assert ran(paused.tool_calls) == [("verify_identity", True), ("issue_refund", False)]
    assert [run.resumes for run in runs] == [False, True, False]
    assert [call.arguments for call in resumed.tool_calls] == [{"customer": "c-1", "amount": 40}] * approved
    assert ran(after([paused], resumed).earlier_tool_calls) == both[: 1 if approved else 2]
    assert ran(after([paused, resumed], later).earlier_tool_calls) == both
    assert ran(conversation_of([*map(stored, runs)]).tool_calls) == both
    assert len({run.conversation_id for run in runs} - {None}) == 1


@FRAMEWORKS
@pytest.mark.parametrize("with_stored_turn", [False, True])
def test_a_paused_run_and_its_resumption_are_one_run(framework, with_stored_turn):
    paused, resumed, _ = recorded(f"{framework}-approved")
    run = after([paused], resumed) if with_stored_turn else resumed
    verified = {
        "tool": "verify_identity",
        "within": "run",
        "same": "customer",
        "result": {"verified": {"equals": True}},
    }
    trajectory = {"mode": "exact", "expected": ["verify_identity", "issue_refund"]}

    assert policy(run, tool="issue_refund", requires="verify_identity") == "pass"
    assert policy(run, tool="issue_refund", requires=verified) == "pass"
    assert policy(run, tool="issue_refund", requires="other") == "fail missing_prerequisite"
    assert policy(run, tool="issue_refund", user_said={"matches": "^Refund"}) == "pass"
    assert [brief(score_with("trajectory", each, **trajectory)) for each in (paused, run)] == ["skip paused", "pass"]


@FRAMEWORKS
def test_a_refusal_in_a_persons_own_words_is_never_taken_for_a_result(framework):
    paused, resumed, _ = recorded(f"{framework}-denied-in-own-words")

    assert not resumed.earlier_tool_calls[-1].ran
    assert score_with("trajectory", resumed, expected=["issue_refund"]).label != "pass"
    assert score_with("trajectory", after([paused], resumed), expected=["issue_refund"]).label == "fail"


def test_a_resumed_run_without_content_needs_the_stored_turn():
    paused, resumed = Trace(), Trace()
    root = paused.agent(attributes={"error.type": "GraphInterrupt"})
    paused.tool("verify", root)
    root = resumed.agent(start=60, end=62)
    resumed.tool("refund", root, start=61)

    assert policy(after([paused.run()], resumed.run()), tool="refund", requires="verify") == "pass"


def test_one_trace_that_holds_the_pause_and_the_resumption_counts_the_call_once():
    paused, resumed, _ = recorded("openai-agents-approved")
    paused.spans = [*paused.spans, *resumed.spans[1:]]

    assert (ran(paused.tool_calls), paused.paused) == ([("verify_identity", True), ("issue_refund", True)], False)
