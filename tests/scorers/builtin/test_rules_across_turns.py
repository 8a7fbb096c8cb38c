"""`requires` and `user_said` in conversations, and with delegates."""

from dataclasses import replace
from pathlib import Path

import pytest

from support.chats import manifest_text
from support.commands import manifest_of, score_with
from support.scoring import brief
from support.telemetry import Trace
from support.transcripts import after, calls, refund_turns, resent, runs_of, says, stored, turn, user
from tracescore.common.errors import UserError
from tracescore.core.run.conversation import conversation_of
from tracescore.scorers.manifests.manifest_set import Manifests

VERIFIED = {"tool": "verify", "result": {"verified": {"equals": True}}, "same": ["customer"]}
RULES = [{"tool": "refund", "requires": VERIFIED}, {"tool": "refund", "user_said": {"matches": "(?i)^yes"}}]


def last_of(runs, **options):
    return after(runs[:-1], runs[-1], **options)


SOURCES = {
    "the input": lambda turns: runs_of(turns)[-1],
    "stored turns": lambda turns: last_of(runs_of(turns, lambda _: [])),
    "both": lambda turns: last_of(runs_of(turns)),
    "one run": lambda turns: turn(resent(turns)),
    "the whole conversation": lambda turns: conversation_of([*map(stored, runs_of(turns))]),
}


def requiring(run, requires):
    return brief(score_with("tool_policy", run, rules=[{"tool": "refund", "requires": requires}]))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("change", "rule", "limit"),
    [
        ({}, None, None),
        ({"result": "{'verified': True}"}, None, None),
        ({"result": '{"verified": false}'}, 1, "requires.result.verified"),
        ({"result": '{"verified": []}'}, 1, "requires.result.verified"),
        ({"result": "Error: no such customer"}, 1, "requires"),
        ({"customer": "c-2"}, 1, "requires.same"),
        ({"consent": "No, wait."}, 2, "user_said"),
    ],
)
def test_a_failure_names_the_call_rule_and_limit_but_no_value(source, change, rule, limit):
    run = SOURCES[source](refund_turns(**change))
    scope = {"scope": "conversation"} if source == "the whole conversation" else {}
    score, position = score_with("tool_policy", run, rules=RULES, **scope), len(run.tool_calls)

    assert score.label == ("fail" if rule else "pass")
    assert score.details == ({"call": position, "rule": rule, "limit": limit} if rule else {})
    assert not rule or score.explanation.endswith(f"(call {position}; rule {rule})")
    assert "c-2" not in score.explanation


def test_how_far_requires_looks():
    run = runs_of(refund_turns())[-1]

    assert requiring(run, {"tool": "verify"}) == "pass"
    assert requiring(run, {"tool": "verify", "within": "run"}) == "fail missing_prerequisite"
    assert requiring(run, "verify") == "skip prerequisite_in_earlier_turn"
    assert requiring(run, "other") == "fail missing_prerequisite"


def test_partial_history_can_pass_but_cannot_fail():
    run = last_of(runs_of(refund_turns(), lambda _: []), partial=True)

    assert requiring(run, {"tool": "verify"}) == "pass"
    assert requiring(run, {"tool": "other"}) == "skip partial_history"
    assert requiring(run, {"tool": "other", "within": "run"}) == "fail missing_prerequisite"


def test_without_content_only_the_order_of_calls_decides():
    run = last_of(runs_of(refund_turns(), content=False))

    assert requiring(run, {"tool": "verify"}) == "pass"
    assert requiring(run, {"tool": "other"}) == "fail missing_prerequisite"
    assert requiring(run, VERIFIED) == "skip prerequisite_unknown"
    assert brief(score_with("tool_policy", run, rules=RULES[1:])) == "skip no_request"


def test_result_and_same_must_hold_of_one_call():
    checks = [*calls("verify", '{"verified": true}', customer=1), *calls("verify", '{"verified": false}', customer=2)]

    def refunding(customer):
        return turn([user("Go."), *checks, *calls("refund", customer=customer), says("Done.")])

    assert [requiring(refunding(each), VERIFIED)[:4] for each in (1, "1", 2, None)] == ["pass", "pass", "fail", "fail"]


@pytest.mark.parametrize(("start", "expected"), [(10, "pass"), (-10, "fail missing_prerequisite")])
def test_a_delegates_calls_count_as_the_runs_own(start, expected):
    run = turn([user("Go."), *calls("verify"), says("Done.")])
    delegate = stored(turn([user("Refund."), *calls("refund"), says("Done.")], start=start))

    assert requiring(replace(run, delegates=[delegate]), "verify") == expected
    assert requiring(replace(run, delegates_partial=True), "verify") == "skip incomplete"


def test_a_delegate_whose_clock_is_behind_did_not_start_before_it_was_called():
    run = turn([user("Go."), *calls("verify"), *calls("ask_billing"), says("Done.")])
    delegate = stored(turn([user("Refund."), *calls("refund"), says("Done.")], start=-10))
    delegate = replace(delegate, parent_id=run.tool_calls[1].span.span_id.hex())

    assert requiring(replace(run, delegates=[delegate]), "verify") == "pass"


@pytest.mark.parametrize(
    ("requires", "message"),
    [({"tool": "a", "witin": "run"}, "did you mean 'within'"), ({}, "'tool' is required"), (3, "a tool's name")],
)
def test_a_bad_requirement_is_refused(requires, message):
    with pytest.raises(UserError, match=message):
        manifest_of({"scorer": "tool_policy", "rules": [{"tool": "b", "requires": requires}]})


@pytest.mark.parametrize(("shown", "verdict"), [(False, "skip prerequisite_unknown"), (True, "pass")])
def test_a_turn_that_was_still_running_counts_only_if_the_model_was_shown_its_call(shown, verdict):
    first = [user("I am c-1."), *calls("look"), *calls("look"), *calls("verify"), says("Thanks.")]
    second = turn([user("Refund!"), *calls("refund"), says("Done.")], first if shown else [], start=1)
    assert requiring(after([turn(first)], second), {"tool": "verify"}) == verdict


def test_a_run_after_a_pause_may_be_a_new_request_if_it_starts_with_the_model():
    paused = Trace()
    paused.tool("approve", paused.agent(attributes={"error.type": "GraphInterrupt"}))
    later = turn([user("Another thing."), *calls("refund"), says("Done.")], content=False, start=100)
    assert requiring(after([paused.run()], later), {"tool": "approve", "within": "run"}) == "skip prerequisite_unknown"


def test_a_turn_whose_answer_was_not_stored_is_not_taken_for_the_one_that_paused():
    answered = turn([user("May I?"), *calls("approve"), says("You may.")])
    resumed = turn([*calls("refund"), says("Done.")], calls("look"), start=100)
    run = after([answered], resumed, content=False, partial=True)
    assert requiring(run, {"tool": "approve", "within": "run"}) == "skip partial_history"


def test_check_warns_that_a_whole_conversation_is_one_run():
    rules = [{"tool": "refund", "requires": {"tool": "approve", "within": "run"}}]
    text = manifest_text({"scorer": "tool_policy", "scope": "conversation", "rules": rules})
    [warning] = Manifests.parse({Path("manifest.yaml"): text.encode()}).warnings()
    assert "an earlier turn" in warning
