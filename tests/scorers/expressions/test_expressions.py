import pytest

from support.commands import manifest_of
from support.scoring import run_calling, run_with_uncaptured_tools
from support.telemetry import genai_trace
from tracescore.common.errors import UserError
from tracescore.core.run import Run
from tracescore.scorers.engine.scoring import score_inline
from tracescore.scorers.expressions.expression import Expression


def answer(source, run):
    result = Expression(source).evaluate(run)
    return getattr(result, "reason", result)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("run.output_tokens < 20.5 && run.duration_s > 1 && run.tool_calls.size() == 1.0", True),
        ("run.output.size() == 3 && run.output.lowerAscii() == 'héé'", True),
        ("run.tool_calls.all(c, c.error == null && c.arguments.service == 'checkout')", True),
        ("run.attributes['gen_ai.agent.name'] == 'other'", False),
        ("run.cost_usd != 1.0", "missing_data"),
        ("!(run.cost_usd > 1.0)", "missing_data"),
        ("!has(run.cost_usd) || run.cost_usd < 1", True),
        ("run.cost_usd < 1 && run.outcome == 'error'", False),
        ("run.tool_calls[0].arguments.absent == 1", "missing_data"),
        ("run.tool_calls[0].arguments.service", "not_evaluable"),
        ("run.input_tokens / 0 == 1", "not_evaluable"),
    ],
)
def test_answers(source, expected):
    assert answer(source, genai_trace("Héé").run()) == expected


def test_uncaptured_tool_calls_are_not_an_empty_list():
    assert answer("run.tool_calls.size() < 9", run_with_uncaptured_tools()) == "tool_calls_missing"


def test_odd_arguments_do_not_break_evaluation():
    run = run_calling(("get", {"big": 10**30, "text": "\ud800"}))
    assert answer("run.tool_calls[0].arguments.big > 1", run) is True


def test_the_limit_on_steps():
    run = run_calling(("get", {"items": [0] * 10_001}))
    assert answer("run.tool_calls[0].arguments.items.all(i, i == 0)", run) == "too_many_steps"


def test_content_is_parsed_only_if_read(monkeypatch):
    run = genai_trace().run()
    monkeypatch.setattr(Run, "content", lambda *_: pytest.fail("content was parsed"))
    assert answer("run.input_tokens == 200 && run.agent != 'run.output'", run) is True


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("run.cots_usd < 1", "did you mean 'cost_usd'"),
        ("run['agent'] == 'a'", "write `run.FIELD`"),
        ("cost < 1", "undeclared reference to 'cost'"),
        ("run.output.sise() < 1", "undeclared reference to 'sise'"),
        ("run.cost_usd * 2 < 1.0", "no matching overload"),
        ("run.cost_usd != null", r"has\(run.FIELD\)"),
        ("run.input_tokens + 1", "must be true or false"),
    ],
)
def test_mistakes_are_found_at_load(source, message):
    with pytest.raises(ValueError, match=message):
        Expression(source)


@pytest.mark.parametrize(
    ("source", "lane"),
    [
        ("run.tool_calls.all(c, c.name.matches('^a')) && run.model_calls.exists(c, c.error != null)", "inline"),
        ("run.output == '.filter(' // .map(", "inline"),
        ("run.tool_calls.all(a, a.name != ')' && a.arguments.all(b, true))", "isolated"),
        ("run.tool_calls.all(c, run.output.contains('a'))", "isolated"),
        ("run.tool_calls.filter(c, true).size() < 3", "isolated"),
        ("run.output.matches(run.input)", "isolated"),
    ],
)
def test_lanes(source, lane):
    manifest = manifest_of({"scorer": "declarative", "checks": [{"name": "c", "expr": source}]})
    assert manifest.measurements[0].scorer.lane == lane


@pytest.mark.parametrize(
    ("source", "scores"), [("run.outcome == 'ok'", 1), ("run.outcome == 'error'", 0), ("run.cost_usd < 1", 0)]
)
def test_a_condition_applies_only_when_true(source, scores):
    manifest = manifest_of({"scorer": "outcome", "only_if": {"expr": source}})
    assert len(score_inline(run_calling(), manifest).scores) == scores


def test_an_unbounded_condition_is_refused():
    with pytest.raises(UserError, match=r"only_if\.expr: a condition must be quick"):
        manifest_of({"scorer": "outcome", "only_if": {"expr": "run.tool_calls.all(a, run.tool_calls.all(b, a == b))"}})
