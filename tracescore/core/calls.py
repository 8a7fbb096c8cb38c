"""What happened in a run, in the same terms for every dialect. `None` always means "not captured"."""

from dataclasses import dataclass
from typing import Any

from tracescore.core.otlp.span import Span


@dataclass(frozen=True, kw_only=True)
class ToolRequest:
    """A model's request for a tool."""

    name: str
    call_id: str | None = None
    arguments: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class ToolResult:
    """A tool's result, as it was handed back to the model."""

    call_id: str | None = None
    content: Any = None
    failed: bool = False

    @property
    def error(self) -> str | None:
        return "tool_error" if self.failed else None


@dataclass(frozen=True, kw_only=True)
class ToolDefinition:
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    """A JSON Schema."""


@dataclass(frozen=True, kw_only=True)
class Message:
    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str | None = None
    tool_requests: tuple[ToolRequest, ...] = ()
    tool_results: tuple[ToolResult, ...] = ()


Messages = tuple[Message, ...] | None


@dataclass(frozen=True, kw_only=True)
class Usage:
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Content:
    """The messages of one model call or agent invocation."""

    sent: Messages = None
    received: Messages = None
    tools: tuple[ToolDefinition, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    span: Span
    model: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    stopped_for_tools: bool = False
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    name: str
    """Empty when the telemetry does not name the tool."""
    call_id: str | None = None
    arguments: dict[str, Any] | None = None
    result: Any = None
    error: str | None = None
    """None when no error was recorded."""
    span: Span | None = None
    """None when the call is known only from the model's request."""
