from dataclasses import replace

import pytest

from support.dialogues import calls, last_turn, says, user
from support.scoring import brief, run_calling
from tracescore.scorers.builtin.tool_errors import ToolErrors

ASK, DONE, NO = user("Please."), says("Done."), "Error: not allowed"


def verdict(*steps, **options):
    return brief(ToolErrors(**options).score(last_turn(ASK, *steps, DONE)))


def failing(tool, times, result=NO):
    return [message for number in range(times) for message in calls(tool, result, number=number)]


def test_the_same_call_failing_twice_fails_only_the_turn_that_repeats_it():
    twice = [*calls("get_plan", NO, name="gold"), DONE, ASK, *calls("get_plan", NO, name="gold")]

    found = ToolErrors().score(last_turn(ASK, *twice, DONE))

    assert found.explanation == "call 1 (get_plan) failed, as the same call had before"
    assert verdict(*twice, DONE, ASK, *calls("get_plan", NO, name="silver_2")) == "fail failing_tool"
    assert verdict(*twice, DONE, ASK, *calls("get_user")) == "pass"


def test_a_retry_after_a_change_and_polling_that_ends_well_are_fair():
    assert verdict(*calls("get_job", NO), *calls("restart_job"), *calls("get_job", NO)) == "pass"
    assert verdict(*calls("get_job", NO), *calls("get_job", NO), *calls("get_job")) == "pass"


def test_three_failures_of_a_tool_fail_unless_it_mostly_works():
    assert verdict(*failing("get_plan", 2)) == "pass"
    assert verdict(*failing("get_plan", 3), *calls("get_plan")) == "fail failing_tool"
    assert verdict(*failing("get_plan", 3), *failing("get_plan", 4, "ok")) == "pass"


@pytest.mark.parametrize("tool", ["update_plan", "deletePod", "billing__issue_refund"])
def test_a_failed_change_must_succeed_later_in_the_turn(tool):
    assert verdict(*calls(tool, NO, size=1)) == "fail change_failed"
    assert verdict(*calls(tool, size=2), *calls(tool, NO, size=1)) == "fail change_failed"
    assert verdict(*calls(tool, NO, size=1), *calls(tool, size=2)) == "pass"


def test_a_turn_ends_at_the_users_next_message_even_inside_one_run():
    run = last_turn(ASK, *calls("set_plan", NO, size=1), DONE, ASK, *calls("set_plan", size=2), DONE, in_turns=False)
    assert brief(ToolErrors().score(run)) == "fail change_failed"


@pytest.mark.parametrize(
    "steps",
    [
        calls("get_refund", NO),
        calls("create_bucket", "Error: bucket already exists"),
        [*calls("edit_file", NO), *calls("write_file")],
        failing("read_file", 5),
        failing("Bash", 5),
        failing("get_build_log", 5),
        [*calls("run_tests", NO), *calls("run_tests", NO)],
        failing("update_plan", 3, "Error: the request timed out"),
        failing("update_plan", 3, "Error: HTTP 429"),
        failing("update_plan", 3, "RateLimitError: slow down"),
        failing("update_plan", 3, "The tool call was denied."),
    ],
)
def test_ordinary_errors_pass(steps):
    assert verdict(*steps) == "pass"


@pytest.mark.parametrize(
    "error",
    [
        "Error: start time outside opening hours",
        "Error: bad runtime output",
        "Traceback (most recent call last):\n  post(url, timeout=30)\nValueError: no such plan",
    ],
)
def test_words_that_only_look_like_a_time_out(error):
    assert verdict(*calls("update_plan", error)) == "fail change_failed"


def test_a_pass_owns_up_to_failures():
    found = ToolErrors().score(last_turn(ASK, *calls("bash", NO), *calls("bash", NO), *calls("get_plan"), DONE))
    assert found.explanation == "2 of 3 tool calls failed, in ways that are exempt or within the limits"


def test_a_time_out_is_known_from_the_span():
    assert brief(ToolErrors().score(run_calling(("update_plan", {}, "TimeoutError")))) == "pass"
    assert brief(ToolErrors().score(run_calling(("update_plan", {}, "ValueError")))) == "fail change_failed"


def test_ignored_tools_and_log_tools_pass():
    assert verdict(*failing("update_plan", 3), ignore="update_*") == "pass"
    assert brief(ToolErrors().score(replace(run_calling(("set_x", {}, "error")), log_tools=("set_x",)))) == "pass"


def test_what_was_not_seen_neither_passes_nor_fails():
    assert brief(ToolErrors().score(run_calling("get_plan"))) == "skip no_tool_results"
    assert brief(ToolErrors().score(run_calling(("set_x", {}, "error"), incomplete=True))) == "skip incomplete"
    starts_midway = last_turn(*calls("get_user"), ASK, *calls("get_plan", NO), DONE)
    assert brief(ToolErrors().score(starts_midway)) == "skip partial_history"
