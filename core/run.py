"""A run as scorers see it. Everything is worked out on first use, so content is parsed only when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal

from tracescore.core.calls import Content, Message, ModelCall, ToolCall, ToolDefinition, Usage
from tracescore.core.conventions import GENAI, leading_convention
from tracescore.core.conventions.base import Convention
from tracescore.core.span import LogRecord, Role, Span


class Cause(StrEnum):
    """Why a run was closed."""

    SETTLED = "settled"
    OVERDUE = "overdue"
    ABANDONED = "abandoned"
    EVICTED = "evicted"
    TOO_LARGE = "too_large"


@dataclass(kw_only=True, eq=False)
class Run:
    trace_id: str
    root: Span | None
    spans: Sequence[Span]
    """The root and its descendants, in the order they started."""
    logs: Sequence[LogRecord] = ()
    cause: Cause = Cause.SETTLED
    incomplete: bool = False
    """Some of its spans are known to be missing."""
    orphaned: bool = False
    """The root's ancestors never arrived, so it may be only a part of a larger run."""

    @property
    def span_id(self) -> str:
        return self.root.span_id.hex() if self.root else ""

    @cached_property
    def dialect(self) -> Convention:
        return (self.root and self.root.convention) or leading_convention(self.spans)

    @property
    def convention(self) -> str:
        return self.dialect.name

    @cached_property
    def agent(self) -> str | None:
        spans = [self.root, *self._own_agents] if self.root else self._own_agents
        return next(filter(None, (_reader(span).agent_name(span) for span in spans)), None)

    @property
    def outcome(self) -> Literal["ok", "error"]:
        last = max(self._own_agents, key=lambda span: span.end_ns, default=None)
        return "error" if any(span and _reader(span).error(span) for span in (self.root, last)) else "ok"

    @property
    def duration_s(self) -> float | None:
        return max(self.root.end_ns - self.root.start_ns, 0) / 1e9 if self.root else None

    @property
    def input_tokens(self) -> int | None:
        return self._usage.input_tokens

    @property
    def output_tokens(self) -> int | None:
        return self._usage.output_tokens

    @property
    def cost_usd(self) -> float | None:
        return self._usage.cost_usd

    @property
    def response_id(self) -> str | None:
        """The provider's id for the last model response."""
        models = self.with_role(Role.MODEL)
        return (models[-1].text("gen_ai.response.id") or None) if models else None

    @cached_property
    def model_calls(self) -> list[ModelCall]:
        return [_reader(span).model_call(span) for span in self.with_role(Role.MODEL)]

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        return [_reader(span).tool_call(span) for span in self.with_role(Role.TOOL)]

    @property
    def tool_calls_missing(self) -> bool:
        """Whether tools were, or may have been, called without any call being captured."""
        return not self.tool_calls and any(call.stopped_for_tools for call in self.model_calls)

    @cached_property
    def tool_definitions(self) -> dict[str, ToolDefinition]:
        return {tool.name: tool for call in self.model_calls for tool in self.content(call.span).tools}

    @cached_property
    def input(self) -> str | None:
        calls = self.model_calls
        return _last_text(self.content(calls[0].span).sent, "user") if calls else None

    @cached_property
    def output(self) -> str | None:
        calls = self.model_calls
        return _last_text(self.content(calls[-1].span).received, "assistant") if calls else None

    def content(self, span: Span) -> Content:
        """The messages of one of the run's model or agent spans."""
        return _reader(span).content(span, [log for log in self.logs if log.span_id == span.span_id])

    def with_role(self, role: Role) -> list[Span]:
        return [span for span in self.spans if span.role is role]

    @cached_property
    def _own_agents(self) -> list[Span]:
        """Agent spans under the root, less the sub-agents that run inside tool calls."""
        agents = [span for span in self.with_role(Role.AGENT) if span is not self.root]
        if not agents:
            return []
        children: dict[bytes, list[Span]] = {}
        for span in self.spans:
            children.setdefault(span.parent_id, []).append(span)
        inside_tools, pending = set(), self.with_role(Role.TOOL)
        while pending:
            span = pending.pop()
            inside_tools.add(span.span_id)
            pending += children.pop(span.span_id, ())
        return [span for span in agents if span.span_id not in inside_tools]

    @cached_property
    def _usage(self) -> Usage:
        spans = self.with_role(Role.MODEL) or self._own_agents or ([self.root] if self.root else [])
        usages = [_reader(span).usage(span) for span in spans]
        inputs = [usage.input_tokens for usage in usages if usage.input_tokens is not None]
        outputs = [usage.output_tokens for usage in usages if usage.output_tokens is not None]
        costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
        return Usage(
            input_tokens=sum(inputs) if inputs else None,
            output_tokens=sum(outputs) if outputs else None,
            cost_usd=sum(costs) if costs else None,
        )


def in_start_order(spans: list[Span]) -> list[Span]:
    """Sorted the same way whatever order they arrived in."""
    return sorted(spans, key=lambda span: (span.start_ns, span.end_ns, span.span_id))


def _reader(span: Span) -> Convention:
    return span.convention or GENAI


def _last_text(messages: Sequence[Message] | None, role: str) -> str | None:
    texts = [message.text for message in messages or () if message.role == role and message.text]
    return texts[-1].strip() if texts else None
