"""The tool calls that a list of messages shows."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from tracescore.core.calls import Message, Period, ToolCall


def calls_in(messages: Sequence[Message]) -> list[ToolCall]:
    """Each request, with its result. They lie before any span, and `between` holds the place of their message."""
    calls: list[ToolCall] = []
    # Only the latest requests wait for a result, since some models use the same ids in every reply.
    waiting: dict[str | None, deque[int]] = {}
    answered = False
    for place, message in enumerate(messages):
        if message.tool_requests and (answered or (place and not messages[place - 1].tool_requests)):
            waiting, answered = {}, False
        for request in message.tool_requests:
            waiting.setdefault(request.call_id, deque()).append(len(calls))
            call = ToolCall(
                name=request.name,
                call_id=request.call_id,
                arguments=request.arguments,
                ran=request.by_provider or None,
                by_provider=request.by_provider,
                between=Period((0, place), (0, place + 1)),
            )
            calls.append(call)
        for result in message.tool_results:
            answered = True
            if (index := _take(waiting, result.call_id)) is not None:
                calls[index] = replace(calls[index], result=result.content, error=result.error, ran=not result.withheld)
    return calls


def _take(waiting: dict[str | None, deque[int]], call_id: str | None) -> int | None:
    """By id, or in order where one side has none."""
    if call_id not in waiting:
        call_id = None if call_id else next(iter(waiting), None)
    if call_id not in waiting:
        return None
    index = waiting[call_id].popleft()
    if not waiting[call_id]:
        del waiting[call_id]
    return index
