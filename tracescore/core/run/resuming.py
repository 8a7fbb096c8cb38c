"""A call that is asked for in one run, and runs in the next once a person has approved it. It counts once."""

import json
from bisect import bisect_right
from collections.abc import Sequence, Set
from dataclasses import replace

from tracescore.core.calls import NO_END, ToolCall
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Span
from tracescore.core.run.ending import Ending
from tracescore.core.run.merging import CALL_KEYS, match
from tracescore.core.run.turn import Opening, Turn


def resumes_after(opening: Opening, earlier: Sequence[Turn]) -> bool:
    return bool(earlier and earlier[-1].paused) if opening.resumes is None else opening.resumes


def marked_unasked(calls: list[ToolCall], models: Sequence[Span]) -> list[ToolCall]:
    first_model = models[0].start_ns if models else NO_END
    return [replace(call, unasked=True) if call.span and call.span.start_ns < first_model else call for call in calls]


def without_first_attempts(tools: Sequence[Span], silent: Set[Span], models: Sequence[Span]) -> list[Span]:
    """Where one trace holds the pause and the resumption, a call has a silent span and then a second one."""
    model_starts = [span.start_ns for span in models]
    next_start: dict[tuple[str, str, int], int] = {}
    kept = []
    for span in reversed(tools):
        call = reader(span).tool_call(span)
        key = (call.name, json.dumps(call.arguments, sort_keys=True), bisect_right(model_starts, span.start_ns))
        if span not in silent or next_start.get(key, 0) < span.end_ns:
            kept.append(span)
        next_start[key] = span.start_ns
    return kept[::-1]


def unless_it_ran(call: ToolCall, ending: Ending) -> ToolCall:
    """For a call whose span has no result. Had it run and returned nothing, the model would be told just that."""
    waits = call.span and (ending.last_model is None or call.span.end_ns >= ending.last_model.end_ns)
    return replace(call, ran=False) if waits or call.result not in (None, "", "None", "null") else call


def take_up(calls: Sequence[ToolCall], waiting: Sequence[ToolCall]) -> tuple[list[ToolCall], set[int]]:
    """`calls` with the ids and arguments of the requests that they carry out, and those requests' places."""
    # The earliest calls are the ones that take up requests, and `match` starts from the end.
    candidates = [place for place, call in enumerate(calls) if call.unasked][::-1]
    pairs = match(waiting[::-1], [calls[place] for place in candidates], (*CALL_KEYS, lambda call: call.name))
    completed = list(calls)
    for here, there in pairs.items():
        call, request = calls[candidates[here]], waiting[-1 - there]
        # A person may have edited the arguments, so those that the call ran with come first.
        arguments = request.arguments if call.arguments is None else call.arguments
        completed[candidates[here]] = replace(call, call_id=call.call_id or request.call_id, arguments=arguments)
    return completed, {len(waiting) - 1 - there for there in pairs.values()}


def calls_by_turn(turns: Sequence[Turn]) -> list[Sequence[ToolCall]]:
    """Each turn's calls, less those that only waited there and were taken up by the next."""
    by_turn: list[Sequence[ToolCall]] = [turn.tool_calls for turn in turns]
    for number in [number for number, turn in enumerate(turns[:-1]) if turn.has_waiting_call]:
        before = by_turn[number]
        places = [place for place, call in enumerate(before) if not call.ran and call.result is None]
        by_turn[number + 1], taken = take_up(by_turn[number + 1], [before[place] for place in places])
        gone = {places[each] for each in taken}
        by_turn[number] = [call for place, call in enumerate(before) if place not in gone]
    return by_turn
