import pytest

from support.commands import manifest_of, score_with
from support.scoring import brief, run_calling, run_with_uncaptured_tools
from tracescore.common.errors import UserError


@pytest.mark.parametrize(
    ("expected", "calls", "passing"),
    [
        ("a b", "a think b", "exact in_order any_order"),
        ("a b", "a x b", "in_order any_order"),
        ("a b", "a b b", "in_order any_order"),
        ("a b", "b a", "any_order"),
        ("a a", "a", ""),
        ("get_* get_a", "get_a get_b", "any_order"),
        ("get_* get_a", "get_a", ""),
    ],
)
@pytest.mark.parametrize("mode", ["exact", "in_order", "any_order"])
def test_modes(expected, calls, passing, mode):
    score = score_with("trajectory", run_calling(*calls.split()), expected=expected.split(), mode=mode, ignore="think")
    assert brief(score) == ("pass" if mode in passing else "fail wrong_trajectory")


def test_skips():
    assert brief(score_with("trajectory", run_with_uncaptured_tools(), expected=["a"])) == "skip tool_calls_missing"
    assert brief(score_with("trajectory", run_calling(""), expected=["a"])) == "skip no_tool_name"


def test_a_list_that_cannot_fail_is_refused():
    with pytest.raises(UserError, match="mode: exact"):
        manifest_of({"scorer": "trajectory", "expected": []})
