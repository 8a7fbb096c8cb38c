import pytest

from support.commands import score_with
from support.scoring import brief, run_calling, run_with_uncaptured_tools

SAME, REORDERED = ("get", {"a": "secret", "b": 1}), ("get", {"b": 1, "a": "secret"})


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([], "pass"),
        ([SAME, SAME], "pass"),
        ([SAME, "other", REORDERED, SAME], "fail tool_loop"),
        ([("get", {})] * 3, "fail tool_loop"),
        ([("get", {"page": page}) for page in range(5)], "pass"),
        (["get", "get", "put", "put"], "pass"),
        ([SAME, SAME, "get"], "skip no_arguments"),
        ([SAME, SAME, ""], "skip no_tool_name"),
        (["put"] * 3 + [SAME] * 3, "fail tool_loop"),
        ([("poll_job", {})] * 9, "pass"),
    ],
)
def test_verdicts(calls, expected):
    score = score_with("tool_loop", run_calling(*calls), max_repeats=2, ignore="poll_*")
    assert brief(score) == expected
    assert "secret" not in score.explanation


def test_missing_calls_are_no_pass_but_do_not_hide_a_loop():
    assert brief(score_with("tool_loop", run_with_uncaptured_tools())) == "skip tool_calls_missing"
    assert brief(score_with("tool_loop", run_calling(SAME, incomplete=True))) == "skip incomplete"
    score = score_with("tool_loop", run_calling(*[SAME] * 4, incomplete=True))
    assert score.explanation == "get was called 4 times with the same arguments; the limit is 3"
