"""OpenTelemetry's GenAI semantic conventions."""

import json
from collections.abc import Sequence
from typing import Any

from tracescore.core.calls import Content, Message, ModelCall, ToolCall, ToolDefinition, Usage
from tracescore.core.conventions.base import Convention
from tracescore.core.span import LogRecord, Role, Span

_ROLES = {
    "invoke_agent": Role.AGENT,
    "invoke_workflow": Role.AGENT,
    "chat": Role.MODEL,
    "generate_content": Role.MODEL,
    "text_completion": Role.MODEL,
    "execute_tool": Role.TOOL,
}


class GenAI(Convention):
    name = "genai"

    def role(self, span: Span) -> Role | None:
        operation = span.text("gen_ai.operation.name")
        return _ROLES.get(operation, Role.OTHER) if operation else None

    def agent_name(self, span: Span) -> str | None:
        return span.text("gen_ai.agent.name") or None

    def usage(self, span: Span) -> Usage:
        return Usage(
            input_tokens=span.integer("gen_ai.usage.input_tokens"),
            output_tokens=span.integer("gen_ai.usage.output_tokens"),
        )

    def model_call(self, span: Span) -> ModelCall:
        usage, reasons = self.usage(span), str(span.get("gen_ai.response.finish_reasons"))
        return ModelCall(
            span=span,
            model=span.text("gen_ai.request.model") or span.text("gen_ai.response.model") or None,
            provider=span.text("gen_ai.provider.name") or span.text("gen_ai.system") or None,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            stopped_for_tools="tool" in reasons,
            error=self.error(span),
        )

    def tool_call(self, span: Span) -> ToolCall:
        arguments = _structured(span.get("gen_ai.tool.call.arguments"))
        return ToolCall(
            name=span.text("gen_ai.tool.name"),
            call_id=span.text("gen_ai.tool.call.id") or None,
            arguments=arguments if isinstance(arguments, dict) else None,
            result=span.get("gen_ai.tool.call.result"),
            error=self.error(span),
            span=span,
        )

    def content(self, span: Span, logs: Sequence[LogRecord]) -> Content:
        tools = tuple(
            ToolDefinition(name=tool["name"], description=tool.get("description"), parameters=tool.get("parameters"))
            for tool in _objects(span.get("gen_ai.tool.definitions"))
            if "name" in tool
        )
        sent, received = (_messages(span.get(f"gen_ai.{side}.messages")) for side in ("input", "output"))
        return Content(sent=sent, received=received, tools=tools)


def _structured(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def _objects(value: Any) -> list[dict[str, Any]]:
    value = _structured(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _messages(value: Any) -> tuple[Message, ...] | None:
    def text(message: dict[str, Any]) -> str:
        parts = _objects(message.get("parts"))
        return "\n".join(str(part.get("content", "")) for part in parts if part.get("type") == "text")

    return tuple(Message(role=str(item.get("role")), text=text(item) or None) for item in _objects(value)) or None
