"""Model calls that stopped for a tool, matched with the spans that followed, for runs without content."""

from bisect import bisect_left, bisect_right
from collections import deque

from tracescore.core.calls import NO_END, ModelCall
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Span
from tracescore.core.run.facts import Facts


def unanswered_stops(run: Facts) -> list[ModelCall]:
    """Those with no captured request, and no tool span of their own before the same agent's next model call."""
    stops = [c for c in run.model_calls if c.stopped_for_tools and not run.requests.shows_request_by(c.span)]
    if not stops:
        return []
    tree = run.tree
    model_starts: dict[Span | None, list[int]] = {}
    for call in run.model_calls:
        model_starts.setdefault(tree.owner(call.span), []).append(call.span.start_ns)
    tool_starts: dict[Span | None, deque[int]] = {}
    for tool in run.tool_calls:
        if tool.span:
            tool_starts.setdefault(tree.owner(tool.span), deque()).append(tool.span.start_ns)
    handoffs = [span.start_ns for span in run.spans if reader(span).is_handoff(span)]

    def is_answered(span: Span) -> bool:
        starts, tools = model_starts[tree.owner(span)], tool_starts.get(tree.owner(span))
        following = bisect_right(starts, max(span.end_ns - 1, span.start_ns))
        until = starts[following] if following < len(starts) else NO_END
        while tools and tools[0] < span.start_ns:
            tools.popleft()
        if tools and tools[0] <= until:
            tools.popleft()
            return True
        return bisect_left(handoffs, span.start_ns) < bisect_right(handoffs, until)

    return [call for call in stops if not is_answered(call.span)]
