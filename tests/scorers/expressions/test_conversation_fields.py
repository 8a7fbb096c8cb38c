"""The fields that expressions have for conversations, and the mistakes that a manifest is refused or warned for."""

import pytest

from support.commands import manifest_of, score_with
from support.scoring import brief
from support.telemetry import Trace
from support.transcripts import after, refund_turns, runs_of
from tracescore.common.errors import UserError
from tracescore.scorers.expressions.expression import Expression


def checking(run, **check):
    return brief(score_with("declarative", run, checks=[{"name": "check"} | check]))


@pytest.mark.parametrize(
    "source",
    [
        "run.conversation_id == 'chat-1' && run.resource['service.name'] == 'ops' && !run.resumes",
        "run.earlier_tool_calls.exists(c, c.data.verified && c.ran && c.index == 0)",
        "run.history.exists(m, m.role == 'user' && m.text.contains('c-1'))",
        "run.history.exists(m, m.tool_requests.exists(r, r.arguments.customer == 'c-1'))",
        "run.messages.all(m, !m.text.contains('sorry')) && run.messages[1].text == 'One moment.'",
        "(run.earlier_tool_calls + run.tool_calls).map(c, c.name) == ['verify', 'refund']",
        "run.tool_calls.exists(c, [{'other': 1}].exists(c, c.other == 1))",
    ],
)
def test_true_of_the_last_turn(source):
    assert Expression(source).evaluate(runs_of(refund_turns())[-1]) is True


def test_partial_history_decides_only_what_more_could_not_change():
    *earlier, last = runs_of(refund_turns(), lambda _: [])
    run = after(earlier, last, partial=True)

    assert checking(run, expr="run.earlier_tool_calls.exists(c, c.name == 'verify')") == "pass"
    assert checking(run, expr="run.earlier_tool_calls.exists(c, c.name == 'other')") == "skip partial_history"
    assert checking(run, expr="run.history.size() < 50") == "skip partial_history"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("run.tool_calls.all(c, c.nope == 1)", "`c` has no field 'nope'"),
        ("run.tool_calls.all(c, has(c.argument))", "did you mean 'arguments'"),
        ("run.tool_calls[0]['nope'] == 1", "no field 'nope'"),
        ("run.model_calls.filter(c, true).exists(d, d.name == 'a')", "`d` has no field 'name'"),
        ("(run.history + run.messages).exists(m, m.tool_requests.exists(r, r.text == ''))", "`r` has no field 'text'"),
        ("run.resource.service.name == 'a'", r"run.resource\['service.name'\]"),
    ],
)
def test_a_field_that_does_not_exist_is_refused(source, message):
    with pytest.raises(ValueError, match=message):
        Expression(source)


@pytest.mark.parametrize(
    ("only_if", "message"),
    [
        ({"expr": "run.attributes['service.name'] == 'a'"}, "is on the resource"),
        ({"expr": "run.outcome == 'failed'"}, "is never 'failed'"),
        ({"convention": "genai", "not_convention": "genai"}, "no run would be scored"),
    ],
)
def test_a_condition_that_no_run_can_meet_is_refused(only_if, message):
    with pytest.raises(UserError, match=message):
        manifest_of({"scorer": "outcome", "only_if": only_if})


def test_what_probably_matches_nothing_is_warned_of():
    only_if = {"expr": "run.attributes['deployment.environment.name'] == 'prod'"}
    name, condition = manifest_of({"scorer": "outcome", "only_if": only_if}, agent="support-*").warnings()

    assert "takes no wildcards" in name
    assert "run.resource['deployment.environment.name']" in condition


@pytest.mark.parametrize(
    ("value", "expected"),
    [("fine", "pass"), ("a secret", "fail check"), (None, "skip missing_data"), ('{"cut": "of', "skip missing_data")],
)
def test_not_matches(value, expected):
    trace = Trace()
    trace.agent(attributes={"note": value})

    assert checking(trace.run(), **{"assert": "not_matches", "attribute": "note", "pattern": "secret"}) == expected
