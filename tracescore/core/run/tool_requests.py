"""What models asked for, and the results that were handed back to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tracescore.common.lazy import lazy
from tracescore.core.calls import Messages, ModelCall, ToolRequest, ToolResult
from tracescore.core.otlp.span import Span
from tracescore.core.run.transcript import Transcript
from tracescore.core.run.tree import Tree


@dataclass(eq=False, slots=True)
class Asked:
    request: ToolRequest
    by: Span
    position: int
    """Its place among the requests of that span."""


class Requests:
    def __init__(self, calls: Sequence[ModelCall], agents: Sequence[Span], tree: Tree, transcript: Transcript) -> None:
        self._transcript = transcript
        # With no model spans, as in fullsend, the innermost agent spans hold the whole exchange.
        outer = {tree.above[span] for span in agents}
        self._askers = [call.span for call in calls] or [span for span in agents if span not in outer]
        self._next = _next_in_scope(self._askers, tree) if calls else {}
        stopped = {call.span for call in calls if call.stopped_for_tools}
        self._by_span = {span: self._requests_of(span, stopped=span in stopped) for span in self._askers}
        self.all = [
            Asked(request, span, position)
            for span, requests in self._by_span.items()
            for position, request in enumerate(requests)
        ]
        self.some_lost = any(not self._by_span[span] for span in stopped)
        """A model stopped to call tools, and what it asked for was not captured."""
        self._replies: dict[Span, tuple[list[ToolResult], dict[str | None, ToolResult]]] = {}

    def result(self, asked: Asked) -> ToolResult | None:
        """Found by call id, else by position in the model's next input."""
        call_id = asked.request.call_id
        in_order, by_id = self._replies_to(asked.by)
        if call_id and (found := by_id.get(call_id) or self._by_unique_id.get(call_id)):
            return found
        if len(in_order) != len(self._by_span[asked.by]):
            return None
        found = in_order[asked.position]
        return None if call_id and found.call_id else found

    def _requests_of(self, span: Span, *, stopped: bool) -> list[ToolRequest]:
        requests = [request for message in self._transcript.received(span) or () for request in message.tool_requests]
        if requests or not stopped or span not in self._next:
            return requests
        # The model's reply was not captured, but its next input repeats it.
        turns = [message for message in self._transcript.sent(self._next[span]) or () if message.role == "assistant"]
        return list(turns[-1].tool_requests) if turns else []

    def _replies_to(self, span: Span) -> tuple[list[ToolResult], dict[str | None, ToolResult]]:
        if span not in self._replies:
            results = _results(self._transcript.received(span))
            if not results and span in self._next:
                results = _results(self._transcript.sent(self._next[span]))[-len(self._by_span[span]) :]
            self._replies[span] = results, {result.call_id: result for result in results}
        return self._replies[span]

    @lazy
    def _by_unique_id(self) -> dict[str | None, ToolResult]:
        """For agents that run side by side, where the next call may be another's. Some models reuse their ids."""
        uses = Counter(asked.request.call_id for asked in self.all)
        results = (result for span in self._askers for result in _results(self._transcript.sent(span)))
        return {result.call_id: result for result in results if uses[result.call_id] == 1}


def _results(messages: Messages) -> list[ToolResult]:
    return [result for message in messages or () for result in message.tool_results]


def _next_in_scope(spans: Sequence[Span], tree: Tree) -> dict[Span, Span]:
    following: dict[Span, Span] = {}
    latest: dict[Span | None, Span] = {}
    for span in spans:
        if earlier := latest.get(tree.scope[span]):
            following[earlier] = span
        latest[tree.scope[span]] = span
    return following
