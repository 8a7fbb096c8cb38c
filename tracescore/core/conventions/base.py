"""What a dialect must be able to say about a span."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set

from tracescore.core.calls import Messages, ModelCall, ToolCall, ToolDefinition, Usage
from tracescore.core.otlp.span import Dialect, LogRecord, Role, Span


class Convention(Dialect, ABC):
    """No method may raise, whatever a span holds. Only those that give calls, messages or tools parse content."""

    @abstractmethod
    def role(self, span: Span) -> Role | None:
        """None when the span is not in this dialect. It is asked of every span, so it must be cheap."""

    @abstractmethod
    def agent_name(self, span: Span) -> str | None: ...

    @abstractmethod
    def implied_name(self, span: Span) -> str | None:
        """What to call a run in which no span names an agent, such as the name of its workflow."""

    @abstractmethod
    def usage(self, span: Span) -> Usage: ...

    @abstractmethod
    def response_id(self, span: Span) -> str | None: ...

    @abstractmethod
    def model_call(self, span: Span) -> ModelCall: ...

    @abstractmethod
    def tool_call(self, span: Span) -> ToolCall: ...

    @abstractmethod
    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        """What a model or an agent was given."""

    @abstractmethod
    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        """What a model or an agent gave back."""

    @abstractmethod
    def tools(self, span: Span, logs: Sequence[LogRecord]) -> tuple[ToolDefinition, ...]:
        """The tools offered to a model or an agent, or the one that a tool span describes."""

    @abstractmethod
    def is_handoff(self, span: Span) -> bool:
        """Whether the span passes control to another agent, which the model asks for as if it were a tool."""

    @abstractmethod
    def answer_tools(self, span: Span) -> Set[str]:
        """The names under which a model is to give a structured answer, as if it were calling a tool."""

    def error(self, span: Span) -> str | None:
        """A short name for the span's failure, or None. Never its message, which can quote content."""
        if (named := span.text("error.type")) or not span.failed:
            return named or None
        raised = [fields.text("exception.type") for name, fields in span.events if name == "exception"]
        return next(filter(None, reversed(raised)), "error")

    def is_call(self, tool_span: Span) -> bool:
        """Whether a tool span in a run of this dialect stands for a call."""
        return True

    def hides_tool_calls(self, agents: Sequence[Span], calls: Sequence[ToolCall]) -> bool:
        """Whether the agent spans of a run with no tool span say that there may have been more than `calls`."""
        return False

    def lacks_spans(self, root: Span, spans: Sequence[Span]) -> bool | None:
        """Whether a run is missing spans, where its root says how many to expect; otherwise None."""
        return None
