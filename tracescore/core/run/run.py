"""A run as scorers see it. Everything is worked out on first use, so content is parsed only when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from operator import attrgetter
from typing import Literal

from tracescore.common.lazy import lazy
from tracescore.core.calls import Content, ModelCall, ToolCall, ToolDefinition, Usage
from tracescore.core.conventions import leading_convention, reader
from tracescore.core.conventions.base import Convention
from tracescore.core.otlp.span import LogRecord, Role, Span
from tracescore.core.run.model_calls import model_layers, read_model_calls, total_usage
from tracescore.core.run.tool_calls import read_tool_calls
from tracescore.core.run.tool_requests import Requests
from tracescore.core.run.transcript import Transcript
from tracescore.core.run.tree import Tree

_START_ORDER = attrgetter("start_ns", "end_ns", "span_id")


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

    @lazy
    def dialect(self) -> Convention:
        return reader(self.root) if self.root and self.root.convention else leading_convention(self.spans)

    @property
    def convention(self) -> str:
        return self.dialect.name

    @lazy
    def agent(self) -> str | None:
        if self.root and (name := reader(self.root).agent_name(self.root)):
            return name
        named = (reader(span).agent_name(span) for span in self._own_agents)
        implied = (reader(span).implied_name(span) for span in (self.root, *self._own_agents) if span)
        return next(filter(None, chain(named, implied)), None)

    @property
    def outcome(self) -> Literal["ok", "error"]:
        last = _last_to_end(self._own_agents)
        return "error" if any(span and reader(span).error(span) for span in (self.root, last)) else "ok"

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
        last = _last_to_end(self.with_role(Role.MODEL))
        if last is None:
            return None
        # The last span to end may be a wrapper, which leaves the id to the call inside it.
        inside = (span for span in reversed(self.spans) if span.parent_id == last.span_id and span.role is Role.MODEL)
        return next(filter(None, (reader(span).response_id(span) for span in chain([last], inside))), None)

    @lazy
    def model_calls(self) -> list[ModelCall]:
        """The innermost ones, failed ones too, in the order they started."""
        return read_model_calls(self._layers, self._tree) if self._layers else []

    @lazy
    def tool_calls(self) -> list[ToolCall]:
        """In the order they started, those of sub-agents too."""
        tools = [span for span in self.with_role(Role.TOOL) if self.dialect.is_call(span)]
        return read_tool_calls(tools, self._requests, self._tree, self._has_handoff)

    @lazy
    def tool_calls_missing(self) -> bool:
        """Whether tools were, or may have been, called with neither a span nor a request to show for it."""
        if any(call.span for call in self.tool_calls):
            return False
        return self._requests.some_lost or self.dialect.hides_tool_calls(self.with_role(Role.AGENT), self.tool_calls)

    @lazy
    def tool_definitions(self) -> dict[str, ToolDefinition]:
        # Later ones win: what the model was offered, and above all a definition that has a schema.
        spans = [*self.with_role(Role.TOOL), *self.with_role(Role.AGENT), *self._layers]
        tools = [tool for span in spans for tool in self._transcript.tools(span)]
        return {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.parameters is not None)}

    @lazy
    def input(self) -> str | None:
        """The user's request, from the root, else from whichever agent or model was the first to get it."""
        first = sorted([*self._own_agents[:1], *self._own_models[:1]], key=lambda span: span.start_ns)
        return next(filter(None, (self._transcript.request(span) for span in (self.root, *first) if span)), None)

    @lazy
    def output(self) -> str | None:
        """The final answer, from the root, else from whichever agent or model had the last word."""
        agent, model = _last_to_end(self._own_agents), _last_to_end(self._own_models)
        if agent and model and agent.end_ns < model.start_ns:
            agent = None
        return next(filter(None, (self._transcript.answer(span) for span in (self.root, agent, model) if span)), None)

    def content(self, span: Span) -> Content:
        """The messages of one of the run's model or agent spans."""
        transcript = self._transcript
        return Content(sent=transcript.sent(span), received=transcript.received(span), tools=transcript.tools(span))

    def with_role(self, role: Role) -> list[Span]:
        return [span for span in self.spans if span.role is role]

    def _has_handoff(self) -> bool:
        return any(reader(span).is_handoff(span) for span in self.spans)

    @lazy
    def _tree(self) -> Tree:
        return Tree(self.spans)

    @lazy
    def _layers(self) -> dict[Span, list[Span]]:
        models = self.with_role(Role.MODEL)
        return model_layers(models, self._tree) if models else {}

    @lazy
    def _transcript(self) -> Transcript:
        return Transcript(self.logs, self._layers)

    @lazy
    def _requests(self) -> Requests:
        return Requests(self.model_calls, self.with_role(Role.AGENT), self._tree, self._transcript)

    @lazy
    def _own_agents(self) -> list[Span]:
        """Agent spans under the root, less the sub-agents that run inside tool calls."""
        root_id = self.root and self.root.span_id
        agents = [span for span in self.with_role(Role.AGENT) if span is not self.root]
        return [span for span in agents if span.parent_id == root_id or not self._tree.scope[span]]

    @lazy
    def _own_models(self) -> list[Span]:
        return [span for span in self._layers if self._tree.scope[span] in (None, self.root)]

    @lazy
    def _usage(self) -> Usage:
        agents = [span for span in self.spans if span.role is Role.AGENT or span is self.root]
        return total_usage(self.model_calls, agents, self._tree)


def in_start_order(spans: list[Span]) -> list[Span]:
    """Sorted the same way whatever order they arrived in."""
    return sorted(spans, key=_START_ORDER)


def _last_to_end(spans: Sequence[Span]) -> Span | None:
    return max(reversed(spans), key=lambda span: span.end_ns, default=None)
