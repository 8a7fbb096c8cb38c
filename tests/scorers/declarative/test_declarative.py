import pytest

from support.commands import manifest_of, score_with
from support.scoring import brief, run_calling, run_with_uncaptured_tools
from support.telemetry import Trace, fullsend_trace, genai_trace
from tracescore.common.errors import UserError

TOKENS = "gen_ai.usage.output_tokens"
RATIO = {"numerator": "x", "denominator": "y"}
TOOLS = {"span": "execute_tool *"}


def check(run, kind, **keys):
    return score_with("declarative", run, checks=[{"name": "c", "assert": kind} | keys])


@pytest.mark.parametrize(
    ("kind", "keys", "good", "bad"),
    [
        ("equals", {"value": 0}, "0", 1),
        ("equals", {"value": False}, False, True),
        ("one_of", {"values": ["a", 2]}, 2.0, "secret"),
        ("matches", {"pattern": "^(a+)+$"}, "aa", "a" * 5000 + "secret"),
        ("value_lte", {"max": 0}, 0, "0.5"),
        ("value_gte", {"min": 5}, 5, 4.9),
        ("between", {"min": 1, "max": 2}, 2, 0),
        ("ratio_lte", RATIO | {"max": 2}, 8, 9),
        ("ratio_gte", RATIO | {"min": 2}, 8, 7),
    ],
)
def test_asserts(kind, keys, good, bad):
    keys = keys if "ratio" in kind else keys | {"attribute": "x"}
    scores = [check(genai_trace(attributes={"x": x, "y": 4}).run(), kind, **keys) for x in (good, bad, None)]
    assert list(map(brief, scores)) == ["pass", "fail c", "skip missing_data"]
    assert "secret" not in scores[1].explanation


def test_exists_never_skips():
    run = genai_trace(attributes={"x": 0}).run()
    assert check(run, "exists", attribute="x").label == "pass"
    assert check(run, "exists", attribute="y").label == "fail"
    assert check(run, "exists", attribute="x", where={"span": "absent"}).label == "fail"
    assert brief(check(run, "equals", attribute="x", value=0, where={"span": "absent"})) == "skip no_span"


def test_a_zero_denominator_skips():
    assert check(genai_trace(attributes={"x": 1, "y": 0}).run(), "ratio_lte", **RATIO, max=1).label == "skip"


def test_counts():
    run = run_calling("a", "b")
    assert [check(run, "count_lte", where=TOOLS, max=n).label for n in (2, 1)] == ["pass", "fail"]
    assert [check(run, "count_gte", where=TOOLS, min=n).label for n in (2, 3)] == ["pass", "fail"]
    assert brief(check(run_with_uncaptured_tools(), "count_lte", where=TOOLS, max=1)) == "skip tool_calls_missing"


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 1], "pass pass pass pass"),
        ([1, 9], "fail pass fail pass"),
        ([None, 1], "skip skip pass pass"),
        ([9, None], "fail fail skip skip"),
        ([9, 9], "fail fail fail fail"),
    ],
)
def test_many_spans(values, labels):
    trace = Trace()
    root = trace.agent()
    for value in values:
        trace.chat(root, {"x": value})
    chats = {"attributes": {"gen_ai.operation.name": "chat"}}
    wheres = [chats | {"match": match} for match in ("all", "first", "last", "any")]
    assert [check(trace.run(), "value_lte", attribute="x", max=5, where=w).label for w in wheres] == labels.split()


def test_usage_absent_from_the_root_is_the_total():
    assert check(genai_trace().run(), "equals", attribute=TOKENS, value=20).label == "pass"
    assert check(genai_trace(attributes={TOKENS: 7}).run(), "equals", attribute=TOKENS, value=7).label == "pass"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"assert": "exists", "attribute": "gen_ai.agent.name"}, "pass"),
        ({"assert": "count_gte", "min": 1, "where": TOOLS}, "pass"),
        ({"expr": "run.duration_s > 0"}, "pass"),
        ({"assert": "count_lte", "max": 9, "where": TOOLS}, "skip incomplete"),
        ({"assert": "value_lte", "attribute": TOKENS, "max": 99}, "skip incomplete"),
        ({"expr": "run.tool_calls.size() < 9"}, "skip incomplete"),
    ],
)
def test_missing_spans_cost_only_the_passes_that_rest_on_them(keys, expected):
    assert (
        brief(score_with("declarative", run_calling("a", incomplete=True), checks=[{"name": "c"} | keys])) == expected
    )


@pytest.mark.parametrize(
    ("attributes", "expected", "value"),
    [
        ({}, "pass", 1),
        ({"fullsend.num_turns": 0}, "skip missing_data", 0),
        ({TOKENS: 40_000}, "fail turn_token_ratio", 0.5),
    ],
)
def test_an_assert_and_an_expression_on_a_fullsend_run(attributes, expected, value):
    ratio = {"assert": "ratio_lte", "numerator": TOKENS, "denominator": "fullsend.num_turns", "max": 8000}
    checks = [
        {"name": "turn_token_ratio"} | ratio,
        {"name": "cheap", "expr": "run.cost_usd < 2.0 && run.tool_calls.size() <= 40"},
    ]
    score = score_with("declarative", fullsend_trace(attributes=attributes).run(), where={"span": "run"}, checks=checks)
    assert (brief(score), score.value) == (expected, value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "either 'assert' or 'expr'"),
        ({"assert": "value_lte", "attribute": "x", "min": 1}, "takes 'attribute' and 'max', not 'min'"),
        ({"assert": "count_lte", "max": 1}, "needs a 'where'"),
        ({"assert": "exists", "atribute": "x"}, "did you mean 'attribute'"),
        ({"expr": "1 +"}, r"checks\[0\]\.expr: not valid CEL"),
    ],
)
def test_a_bad_check_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        manifest_of({"scorer": "declarative", "checks": [{"name": "c"} | keys]})
