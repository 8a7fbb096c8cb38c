"""A run as the data that a judge reads, shortened if it must be."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run

SHORTEST_TEXT = 200
MAX_DEFINITIONS = 50
_NOT_CAPTURED = "(not captured)"


class Evidence(NamedTuple):
    text: str
    shortened: str | None = None
    """What was cut, if anything."""


def evidence_of(run: Run, limit: int, *, definitions: bool) -> Evidence:
    """Long values lose their middles first, and tool arguments last. Only then are the middle calls left out."""
    whole = _document(run, definitions)

    def render(longest: int, longest_arguments: int, kept_calls: int) -> str:
        return _as_text(_shortened(whole, longest, longest_arguments, kept_calls))

    calls, no_cut = len(whole["tool_calls"]), 2**62
    if len(text := render(no_cut, no_cut, calls)) <= limit:
        return Evidence(text)
    if longest := _largest(SHORTEST_TEXT, limit, lambda size: len(render(size, no_cut, calls)) <= limit):
        return Evidence(render(longest, no_cut, calls), f"texts were cut to {longest:,} characters")
    if longest := _largest(SHORTEST_TEXT, limit, lambda size: len(render(size, size, calls)) <= limit):
        return Evidence(render(longest, longest, calls), f"texts and arguments were cut to {longest:,} characters")
    most = min(calls, limit // 20)
    kept = _largest(0, most, lambda count: len(render(SHORTEST_TEXT, SHORTEST_TEXT, count)) <= limit) or 0
    note = (
        f"texts were cut to {SHORTEST_TEXT} characters, and {calls - kept:,} of {calls:,} tool calls were only counted"
    )
    return Evidence(render(SHORTEST_TEXT, SHORTEST_TEXT, kept), note)


def _largest(low: int, high: int, fits: Callable[[int], bool]) -> int | None:
    sizes = range(low, high + 1)
    first_too_large = bisect_left(sizes, True, key=lambda size: not fits(size))
    return sizes[first_too_large - 1] if first_too_large else None


def _document(run: Run, definitions: bool) -> dict[str, Any]:
    document: dict[str, Any] = {"agent_instructions": run.instructions, "user_request": run.input or _NOT_CAPTURED}
    if definitions:
        called = {call.name for call in run.tool_calls}
        tools = sorted(run.tool_definitions.values(), key=lambda tool: tool.name not in called)[:MAX_DEFINITIONS]
        document["tool_definitions"] = [vars(tool) for tool in tools]
    document |= {
        "tool_calls": [_call(number, call) for number, call in enumerate(run.tool_calls, 1)],
        "retrieval_tool_results": run.documents or None,
        "final_answer": _answer(run),
        "outcome": run.outcome,
    }
    return {key: value for key, value in document.items() if value is not None}


def _answer(run: Run) -> str:
    if run.output is not None or run.gap("output"):
        return run.output or _NOT_CAPTURED
    if run.outcome == "error":
        return "(none: the run failed)"
    return "(none: the run waits for a person)" if run.paused else "(none: the run ended on a tool call)"


def _call(number: int, call: ToolCall) -> dict[str, Any]:
    arguments, result = (_NOT_CAPTURED if value is None else value for value in (call.arguments, call.result))
    entry = {"number": number, "tool": call.name[:SHORTEST_TEXT], "arguments": arguments, "result": result}
    if call.ran is False:
        entry["result"] = "(none: the call was denied or waits for approval, and did not run)"
    return entry | ({"error": call.error[:SHORTEST_TEXT]} if call.error else {})


def _shortened(whole: dict[str, Any], longest: int, longest_arguments: int, kept_calls: int) -> dict[str, Any]:
    def shorter(call: dict[str, Any]) -> dict[str, Any]:
        return call | {"arguments": _cut(call["arguments"], longest_arguments), "result": _cut(call["result"], longest)}

    calls = whole["tool_calls"]
    head = (kept_calls + 1) // 2
    tail = len(calls) - (kept_calls - head)
    middle = []
    if left_out := Counter(call["tool"] for call in calls[head:tail]):
        # Rarest first, so that one odd call among thousands of routine ones is still named.
        middle = [{"calls_left_out_by_tool": _cut(dict(reversed(left_out.most_common())), 4 * SHORTEST_TEXT)}]
    kept = [*map(shorter, calls[:head]), *middle, *map(shorter, calls[tail:])]
    return {key: kept if key == "tool_calls" else _cut(value, longest) for key, value in whole.items()}


def _cut(value: object, longest: int) -> object:
    text = value if isinstance(value, str) else _as_text(value)
    if len(text) <= longest:
        return value
    return f"{text[: longest // 2]}[... {len(text) - longest:,} characters cut ...]{text[-(longest // 2) :]}"


def _as_text(value: object) -> str:
    # As JSON, content cannot start a line of its own. Lone surrogates could not be sent.
    return json.dumps(value, ensure_ascii=False, default=repr).encode(errors="replace").decode()
