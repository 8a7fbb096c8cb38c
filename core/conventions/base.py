"""What a dialect must be able to say about a span."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from tracescore.core.calls import Content, ModelCall, ToolCall, Usage
from tracescore.core.span import LogRecord, Role, Span


class Convention(ABC):
    name: ClassVar[str]

    root_name: ClassVar[str | None] = None
    """Set by a dialect whose runs always start at a span of this name. Its agent spans are then never roots."""

    @abstractmethod
    def role(self, span: Span) -> Role | None:
        """None when the span is not in this dialect. It is asked of every span, so it must be cheap."""

    @abstractmethod
    def agent_name(self, span: Span) -> str | None: ...

    @abstractmethod
    def usage(self, span: Span) -> Usage: ...

    @abstractmethod
    def model_call(self, span: Span) -> ModelCall: ...

    @abstractmethod
    def tool_call(self, span: Span) -> ToolCall: ...

    @abstractmethod
    def content(self, span: Span, logs: Sequence[LogRecord]) -> Content: ...

    def error(self, span: Span) -> str | None:
        """A short name for the span's failure, or None."""
        return span.text("error.type") or ("error" if span.failed else None)

    def lacks_spans(self, root: Span, spans: Sequence[Span]) -> bool | None:
        """Whether a run is missing spans, where its root says how many to expect; otherwise None."""
        return None
