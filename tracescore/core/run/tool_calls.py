"""A run's tool calls: each tool span paired with the model's request, and the requests that have no span."""

import json
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache

from tracescore.core.calls import ToolCall, ToolRequest, ToolResult
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Role, Span
from tracescore.core.run.tool_requests import Asked, Requests
from tracescore.core.run.tree import Tree

Key = Callable[[ToolCall | ToolRequest, Span | None], Hashable]
"""What a span and a request must share, given the tool that they run inside. A false value matches nothing."""

# Each round pairs what is left. With `True`, the request must come first, which the clocks of two processes may deny.
_ROUNDS: tuple[tuple[Key, bool], ...] = (
    (lambda call, scope: call.call_id and (call.call_id, call.name), True),
    (lambda call, scope: call.call_id, False),
    # Parallel calls to one tool need not start in the order they were asked for.
    (lambda call, scope: bool(call.arguments) and (call.name, json.dumps(call.arguments, sort_keys=True), scope), True),
    (lambda call, scope: call.name and (call.name, scope), True),
    (lambda call, scope: call.name, True),
)
_HANDOFF_PREFIX = "transfer_to_"


def read_tool_calls(
    tools: Sequence[Span], requests: Requests, tree: Tree, has_handoff: Callable[[], bool]
) -> list[ToolCall]:
    calls = _once_each(tools, tree)
    if not requests.all:
        return list(calls.values())
    pairs = _pairs(calls, requests.all, tree)
    for span, asked in pairs.items():
        calls[span] = _joined(calls[span], asked, requests)
    timed = [(span.start_ns, call) for span, call in calls.items()]
    span_of = {asked: span for span, asked in pairs.items()}
    handed_off = len(pairs) < len(requests.all) and has_handoff()
    answer_tools = cache(lambda span: reader(span).answer_tools(span))
    time = 0
    for asked in requests.all:
        name = asked.request.name
        # A request with no span is placed after the one before it, or else when the model had answered.
        if asked.position == 0:
            time = asked.by.start_ns if asked.by.role is Role.AGENT else asked.by.end_ns
        if asked in span_of:
            time = span_of[asked].start_ns
        elif name not in answer_tools(asked.by) and not (handed_off and name.startswith(_HANDOFF_PREFIX)):
            timed.append((time, _joined(ToolCall(name=name), asked, requests)))
    return [call for _, call in sorted(timed, key=lambda entry: entry[0])]


def _once_each(tools: Sequence[Span], tree: Tree) -> dict[Span, ToolCall]:
    """A tool span directly inside another for the same call is a second layer of instrumentation."""
    read = {span: reader(span).tool_call(span) for span in tools}
    calls = dict(read)
    for span in reversed(tree.above):
        above = tree.above[span]
        if above in read and span in read and _same_call(above, span, read):
            inner, outer = calls.pop(span), calls[above]
            gaps = [field for field in ("call_id", "arguments", "result", "error") if getattr(outer, field) is None]
            calls[above] = replace(outer, **{field: getattr(inner, field) for field in gaps})
    return calls


def _same_call(above: Span, below: Span, read: dict[Span, ToolCall]) -> bool:
    outer, inner = read[above], read[below]
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id and outer.name == inner.name
    if above.name == below.name and above.origin is below.origin:
        # One instrumentation made both, so the tool called itself.
        return False
    same_arguments = outer.arguments is None or inner.arguments is None or outer.arguments == inner.arguments
    return outer.name == inner.name and same_arguments


def _pairs(calls: dict[Span, ToolCall], requests: list[Asked], tree: Tree) -> dict[Span, Asked]:
    pairs: dict[Span, Asked] = {}
    for key, timed in _ROUNDS:
        taken = set(pairs.values())
        waiting = deque(asked for asked in requests if asked not in taken)
        if not waiting or len(pairs) == len(calls):
            break
        pairs |= _sweep({span: call for span, call in calls.items() if span not in pairs}, waiting, key, tree, timed)
    return pairs


def _sweep(calls: dict[Span, ToolCall], waiting: deque[Asked], key: Key, tree: Tree, timed: bool) -> dict[Span, Asked]:
    """Give each span the first open request of the latest turn before it. Those of earlier turns were never run."""
    turns: dict[Hashable, list[deque[Asked]]] = {}
    pairs: dict[Span, Asked] = {}
    for span, call in calls.items():
        while waiting and (not timed or waiting[0].by.start_ns <= span.start_ns):
            asked = waiting.popleft()
            stack = turns.setdefault(key(asked.request, tree.scope[asked.by]) or None, [])
            if not stack or stack[-1][0].by.start_ns != asked.by.start_ns:
                stack.append(deque())
            stack[-1].append(asked)
        if (wanted := key(call, tree.scope[span])) and (matching := turns.get(wanted)):
            pairs[span] = matching[-1].popleft()
            if not matching[-1]:
                matching.pop()
    return pairs


def _joined(call: ToolCall, asked: Asked, requests: Requests) -> ToolCall:
    request = asked.request
    handed_back = (requests.result(asked) if call.result is None else None) or ToolResult(content=call.result)
    return ToolCall(
        name=call.name or request.name,
        call_id=request.call_id or call.call_id,
        arguments=call.arguments if request.arguments is None else request.arguments,
        result=handed_back.content,
        error=call.error or handed_back.error,
        span=call.span,
    )
