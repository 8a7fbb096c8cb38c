"""What a judge must be able to see in a run. Without it the run is skipped, and no call is made."""

from collections.abc import Callable, Iterable
from typing import Literal

from tracescore.core.run import Run
from tracescore.core.score import Verdict

Need = Literal["request", "answer", "tool_calls", "tool_arguments", "tool_results", "tool_definitions"]

_MET: dict[Need, Callable[[Run], bool]] = {
    "request": lambda run: run.input is not None,
    # A failed run has no answer, which is for the judge to weigh.
    "answer": lambda run: run.output is not None or run.outcome == "error",
    "tool_calls": lambda run: bool(run.tool_calls),
    "tool_arguments": lambda run: all(call.arguments is not None for call in run.tool_calls),
    "tool_results": lambda run: all(call.result is not None or call.error for call in run.tool_calls),
    "tool_definitions": lambda run: any(call.name in run.tool_definitions for call in run.tool_calls),
}


def unmet(run: Run, needs: Iterable[Need]) -> Verdict | None:
    in_tools = any(call.arguments is not None or call.result is not None for call in run.tool_calls)
    if run.input is None and run.output is None and not in_tools:
        return Verdict.skipped("no message content was captured; switch on content capture", reason="no_content")
    if run.tool_calls_missing:
        return Verdict.skipped("the agent called tools, but the calls were not captured", reason="tool_calls_missing")
    if need := next((need for need in needs if not _MET[need](run)), None):
        return Verdict.skipped(
            f"this judge needs the run's {need.replace('_', ' ')}, and the run lacks that", reason=f"no_{need}"
        )
    return None
