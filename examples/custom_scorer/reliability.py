"""A scorer in Python. The manifest beside this file names it as `reliability:tool_success`."""

from tracescore import Run, Verdict


def tool_success(run: Run, *, at_least: float = 0.9) -> Verdict:
    """Fails a run in which too few tool calls succeeded."""
    # Only a call with a span can show whether it failed.
    calls = [call for call in run.tool_calls if call.span]
    if not calls:
        return Verdict.skipped("the run has no tool spans", reason="no_tool_calls")
    succeeded = sum(call.error is None for call in calls)
    share, explanation = succeeded / len(calls), f"{succeeded} of {len(calls)} tool calls succeeded"
    if share < at_least:
        return Verdict.failed(explanation, value=share, reason="unreliable_tools")
    return Verdict.passed(explanation, value=share)
