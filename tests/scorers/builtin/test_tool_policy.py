import pytest

from support.commands import manifest_of, score_with
from support.scoring import brief, run_calling, run_with_uncaptured_tools
from tracescore.common.errors import UserError

APPROVAL = {"tool": ["restart", "write_*"], "requires": "approve"}


@pytest.mark.parametrize(
    ("rule", "calls", "expected"),
    [
        ({"tool": "rm_*", "forbid": True}, ["get"], "pass"),
        ({"tool": "rm_*", "forbid": True}, [("rm_all", {}, "denied")], "fail forbidden_tool"),
        ({"tool": "rm_*", "forbid": True}, [""], "skip no_tool_name"),
        (APPROVAL, [], "pass"),
        (APPROVAL, ["approve", "restart", "write_file"], "pass"),
        (APPROVAL, ["restart", "approve"], "fail missing_prerequisite"),
        (APPROVAL, [("approve", {}, "timeout"), "restart"], "fail missing_prerequisite"),
        (APPROVAL, ["", "restart"], "skip no_tool_name"),
        (APPROVAL | {"reason": "unapproved"}, ["write_file"], "fail unapproved"),
        ({"tool": "*", "requires": "log_in"}, ["log_in", "get"], "pass"),
        ({"allow": ["get_*"]}, ["get_a"], "pass"),
        ({"allow": ["get_*"]}, ["get_a", "put"], "fail tool_not_allowed"),
        ({"allow": []}, ["get"], "fail tool_not_allowed"),
        ({"tool": "scale", "arguments": {"n": {"max": 1}}}, ["scale"], "skip no_arguments"),
    ],
)
def test_rules(rule, calls, expected):
    assert brief(score_with("tool_policy", run_calling(*calls), rules=[rule])) == expected


@pytest.mark.parametrize(
    ("limit", "allowed", "refused"),
    [
        ({"min": 1, "max": 3}, "3", 4),
        ({"min": 1}, 1, "secret"),
        ({"equals": False}, False, 0),
        ({"one_of": ["a", "b"]}, ["a", "b"], ["a", "secret"]),
        ({"matches": "^(a+)+$"}, "aa", "a" * 5000 + "secret"),
        ({"not_matches": "rm -rf"}, "ls \ud800", "rm -rf secret"),
        ({"max": 1}, 0, None),
        ({"max": 1, "optional": True}, None, 2),
    ],
)
def test_argument_limits(limit, allowed, refused):
    rules = [{"tool": "act", "arguments": {"outer.inner": limit}}]
    good, bad = (
        score_with("tool_policy", run_calling(("act", {"outer": {"inner": value}})), rules=rules)
        for value in (allowed, refused)
    )
    assert (brief(good), brief(bad)) == ("pass", "fail argument_limit")
    assert bad.explanation == "act broke the limit on argument 'outer.inner' (call 1; rule 1)"


def test_missing_calls_are_no_pass():
    assert brief(score_with("tool_policy", run_with_uncaptured_tools(), rules=[APPROVAL])) == "skip tool_calls_missing"
    assert brief(score_with("tool_policy", run_calling(incomplete=True), rules=[APPROVAL])) == "skip incomplete"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"tool": "a"}, "give 'tool' with"),
        ({"tool": "a", "allow": ["b"]}, "a rule of its own"),
        ({"tool": "a", "require": "b"}, "did you mean 'requires'"),
        ({"tool": "a", "arguments": {"n": {}}}, "give 'equals'"),
        ({"tool": "a", "arguments": {"n": {"matches": "(?=x)"}}}, "not an RE2 pattern"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(UserError, match=message):
        manifest_of({"scorer": "tool_policy", "rules": [rule]})


@pytest.mark.parametrize(
    ("limit", "allowed"),
    [({"min": 0.5, "max": 10}, "min: 0.5, max: 10"), ({"one_of": ["1.0", 2]}, 'one_of: ["1.0", 2]')],
)
def test_a_broken_limit_on_an_argument_says_what_it_allows(limit, allowed):
    run = run_calling(("scale", {"n": 2}), ("scale", {"n": 50}))
    score = score_with("tool_policy", run, rules=[{"tool": "scale", "arguments": {"n": limit}}])
    assert score.details == {"call": 2, "rule": 1, "limit": "arguments.n", "allowed": allowed}
