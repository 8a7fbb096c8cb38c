"""A run as the data that a judge reads, shortened if it must be."""

from collections import Counter
from typing import Any, NamedTuple

from tracescore.core.run import Run
from tracescore.scorers.judge.dialogue import NOT_CAPTURED, call_entry, earlier_turns, other_messages
from tracescore.scorers.judge.shortening import SHORTEST_TEXT, as_text, cut, largest, oldest_first

MAX_DEFINITIONS = 50
_DIALOGUE = ("earlier_turns", "messages_in_between")
_DIALOGUE_SHARE = 3
"""One part in this many is left to what was said, however large the rest is."""


class Evidence(NamedTuple):
    text: str
    shortened: str | None = None
    """What was cut, if anything."""


def evidence_of(run: Run, limit: int, *, definitions: bool) -> Evidence:
    """The oldest of what was said is shortened first, and then the run itself."""
    whole = _document(run, definitions)
    if len(text := as_text(whole)) <= limit:
        return Evidence(text)
    said = {key: whole[key] for key in _DIALOGUE if key in whole}
    room = max(limit - len(as_text(whole | {key: [] for key in said})), limit // _DIALOGUE_SHARE)
    fitted = {}
    for key in reversed(said):
        fitted[key] = oldest_first(said[key], room)
        room -= len(as_text(fitted[key]))
    text, note = _with_run_shortened(whole | fitted, limit)
    notes = ("the oldest messages were cut or left out" if fitted != said else None, note)
    return Evidence(text, "; ".join(filter(None, notes)))


def _with_run_shortened(whole: dict[str, Any], limit: int) -> Evidence:
    """Long values lose their middles first, and tool arguments last. Only then are the middle calls left out."""

    def render(longest: int, longest_arguments: int, kept_calls: int) -> str:
        return as_text(_shortened(whole, longest, longest_arguments, kept_calls))

    calls, no_cut = len(whole["tool_calls"]), 2**62
    if len(text := render(no_cut, no_cut, calls)) <= limit:
        return Evidence(text)
    if longest := largest(SHORTEST_TEXT, limit, lambda size: len(render(size, no_cut, calls)) <= limit):
        return Evidence(render(longest, no_cut, calls), f"texts were cut to {longest:,} characters")
    if longest := largest(SHORTEST_TEXT, limit, lambda size: len(render(size, size, calls)) <= limit):
        return Evidence(render(longest, longest, calls), f"texts and arguments were cut to {longest:,} characters")
    most = min(calls, limit // 20)
    kept = largest(0, most, lambda count: len(render(SHORTEST_TEXT, SHORTEST_TEXT, count)) <= limit) or 0
    note = (
        f"texts were cut to {SHORTEST_TEXT} characters, and {calls - kept:,} of {calls:,} tool calls were only counted"
    )
    return Evidence(render(SHORTEST_TEXT, SHORTEST_TEXT, kept), note)


def _document(run: Run, definitions: bool) -> dict[str, Any]:
    document: dict[str, Any] = {
        "agent_instructions": run.instructions,
        "earlier_turns": earlier_turns(run) or None,
        "user_request": run.input or NOT_CAPTURED,
        "messages_in_between": other_messages(run) or None,
    }
    if definitions:
        called = {call.name for call in run.tool_calls}
        tools = sorted(run.tool_definitions.values(), key=lambda tool: tool.name not in called)[:MAX_DEFINITIONS]
        document["tool_definitions"] = [vars(tool) for tool in tools]
    document |= {
        "tool_calls": [{"number": number} | call_entry(call) for number, call in enumerate(run.tool_calls, 1)],
        "retrieval_tool_results": run.documents or None,
        "final_answer": _answer(run),
        "outcome": run.outcome,
    }
    return {key: value for key, value in document.items() if value is not None}


def _answer(run: Run) -> str:
    if run.output is not None or run.gap("output"):
        return run.output or NOT_CAPTURED
    if run.outcome == "error":
        return "(none: the run failed)"
    return "(none: the run waits for a person)" if run.paused else "(none: the run ended on a tool call)"


def _shortened(whole: dict[str, Any], longest: int, longest_arguments: int, kept_calls: int) -> dict[str, Any]:
    def shorter(call: dict[str, Any]) -> dict[str, Any]:
        return call | {"arguments": cut(call["arguments"], longest_arguments), "result": cut(call["result"], longest)}

    calls = whole["tool_calls"]
    head = (kept_calls + 1) // 2
    tail = len(calls) - (kept_calls - head)
    middle = []
    if left_out := Counter(call["tool"] for call in calls[head:tail]):
        # Rarest first, so that one odd call among thousands of routine ones is still named.
        middle = [{"calls_left_out_by_tool": cut(dict(reversed(left_out.most_common())), 4 * SHORTEST_TEXT)}]
    kept = [*map(shorter, calls[:head]), *middle, *map(shorter, calls[tail:])]
    fitted = {"tool_calls": kept} | {key: whole[key] for key in _DIALOGUE if key in whole}
    return {key: fitted[key] if key in fitted else cut(value, longest) for key, value in whole.items()}
