"""Spans as Claude Code's documentation describes them."""

import pytest

from support.telemetry import Trace, key_values

TOKENS = {"input_tokens": 500, "output_tokens": 10, "cache_read_tokens": 100, "cache_creation_tokens": 20}


def prompt(text="Fix the build."):
    trace = Trace("claude-code")
    return trace, trace.span("claude_code.interaction", None, {"user_prompt": text, "session.id": "s1"})


def request(trace, parent, attributes=None, **fields):
    return trace.span("claude_code.llm_request", parent, {"model": "claude"} | TOKENS | (attributes or {}), **fields)


def tool(trace, parent, attributes=None, *, decision="accept", execution=None, output=None):
    events = [{"name": "tool.output", "attributes": key_values(output)}] if output else []
    span = trace.span("claude_code.tool", parent, {"tool_name": "Bash"} | (attributes or {}), events=events)
    trace.span("claude_code.tool.blocked_on_user", span, {"decision": decision})
    if execution:
        trace.span("claude_code.tool.execution", span, execution)
    return span


def test_a_prompt_is_a_run():
    trace, root = prompt()
    request(trace, root, {"stop_reason": "tool_use", "response.model_output": "Let me look."}, end=1)
    tool(trace, root, {"full_command": "make"}, execution={"success": True}, output={"output": "built"})
    request(trace, root, {"stop_reason": "end_turn", "response.model_output": "Fixed."}, start=2, end=3)
    run = trace.run()

    assert (run.convention, run.agent, run.input, run.output) == (
        "claude_code",
        "claude-code",
        "Fix the build.",
        "Fixed.",
    )
    assert (run.input_tokens, run.output_tokens) == (1240, 20)
    assert [(c.name, c.arguments, c.result, c.succeeded) for c in run.tool_calls] == [
        ("Bash", {"command": "make"}, "built", True)
    ]
    assert not run.gap("tool_calls")


def test_a_redacted_prompt_is_not_captured():
    trace, root = prompt("<REDACTED>")
    request(trace, root)

    assert trace.run().gap("input").reason == "no_request"


@pytest.mark.parametrize(
    ("steps", "ran", "error", "succeeded"),
    [
        ({"execution": {"success": False, "error": "secret", "error_class": "ShellError"}}, True, "ShellError", False),
        ({"execution": {"success": "false", "error": "secret"}}, True, "error", False),
        ({"decision": "reject"}, False, None, False),
        ({"decision": "cancelled"}, False, None, False),
        ({}, None, None, None),
    ],
)
def test_a_tools_children_say_how_it_ended(steps, ran, error, succeeded):
    trace, root = prompt()
    tool(trace, root, **steps)
    [call] = trace.run().tool_calls

    assert (call.ran, call.error, call.succeeded) == (ran, error, succeeded)


def test_only_whole_arguments_and_results_are_read():
    trace, root = prompt()
    tool(trace, root, {"tool_name": "Edit", "file_path": "a.py"}, output={"diff": "-a", "diff_truncated": True})
    tool(trace, root, {"tool_name": "Read", "tool_input": '[TOOL INPUT: Read]\n{"file_path": "a.py"}'})

    assert [(c.arguments, c.result) for c in trace.run().tool_calls] == [(None, None), ({"file_path": "a.py"}, None)]


def test_a_failed_last_request_fails_the_run_unless_it_is_a_sub_agents():
    for in_sub_agent, outcome in ((False, "error"), (True, "ok")):
        trace, root = prompt()
        request(trace, root, end=1)
        request(trace, tool(trace, root, {"tool_name": "Agent"}) if in_sub_agent else root, {"success": False})

        assert trace.run().outcome == outcome


def test_a_request_for_a_tool_without_its_span_is_a_gap():
    trace, root = prompt()
    request(trace, root, {"response.has_tool_call": True})

    assert trace.run().gap("tool_calls").reason == "tool_calls_missing"
