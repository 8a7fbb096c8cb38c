"""Claude Code's own traces: `claude_code.*` spans, whose attributes have no prefix."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tracescore.core.calls import Messages, ModelCall, ToolCall, Usage
from tracescore.core.conventions.genai import GenAI, first_text
from tracescore.core.conventions.messages import text_message
from tracescore.core.conventions.payloads import first, json_object, string
from tracescore.core.otlp.attributes import Attributes
from tracescore.core.otlp.span import LogRecord, Role, Span

_PREFIX = "claude_code."
_EXECUTION, _PERMISSION = "claude_code.tool.execution", "claude_code.tool.blocked_on_user"
_ROLES = {"claude_code.interaction": Role.AGENT, "claude_code.llm_request": Role.MODEL, "claude_code.tool": Role.TOOL}
_HEADING = re.compile(r"\A\[[A-Z ]{1,20}(: [^\]\n]{1,200})?\]\n")


class ClaudeCode(GenAI):
    name = "claude_code"
    model_keys = (*GenAI.model_keys, "model")
    response_id_keys = (*GenAI.response_id_keys, "request_id")
    finish_keys = (*GenAI.finish_keys, "stop_reason")

    def role(self, span: Span) -> Role | None:
        return _ROLES.get(span.name, Role.OTHER) if span.name.startswith(_PREFIX) else None

    def states_role(self, span: Span) -> bool:
        return True

    def relate(self, spans: Sequence[Span]) -> None:
        # A tool's own span never fails. Its children say whether it was allowed and how it ended.
        steps: dict[bytes, list[Span]] = {}
        for span in spans:
            if span.name in (_EXECUTION, _PERMISSION):
                steps.setdefault(span.parent_id, []).append(span)
        for span in spans:
            if span.convention is self and span.role is Role.TOOL:
                span.related = steps.get(span.span_id, ())

    def implied_name(self, span: Span) -> str | None:
        return span.origin.service or "claude-code"

    def usage(self, span: Span) -> Usage:
        keys = ("input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")
        fresh, read, written, returned = (_count(span, key) for key in keys)
        if not any((fresh, read, written, returned)):
            return super().usage(span)
        given = None if fresh is None else fresh + (read or 0) + (written or 0)
        return Usage(input_tokens=given, output_tokens=returned, cache_read_tokens=read, cache_write_tokens=written)

    def error(self, span: Span) -> str | None:
        # `error` can hold the whole message.
        if span.failed or _is_false(span, "success"):
            return span.text("error_class") or "error"
        return super().error(span)

    def model_call(self, span: Span) -> ModelCall:
        call = super().model_call(span)
        if span.flag("response.has_tool_call"):
            return replace(call, stopped_for_tools=True)
        answered = call.finish_reason is None and _is_false(span, "response.has_tool_call")
        return replace(call, finish_reason="stop") if answered else call

    def tool_call(self, span: Span) -> ToolCall:
        steps = {step.name: step for step in span.related}
        execution, permission = steps.get(_EXECUTION), steps.get(_PERMISSION)
        output = next((fields for name, fields in span.events if name == "tool.output"), None)
        error = self.error(span) or (self.error(execution) if execution else None)
        ran = None
        if permission and permission.text("decision") in ("reject", "cancelled") and not execution:
            ran = False
        elif execution or output or error:
            ran = True
        return ToolCall(
            name=first_text(span, ("tool_name", "tool_name_safe")) or "",
            call_id=first_text(span, ("tool_use_id", "gen_ai.tool.call.id")),
            arguments=_arguments(span),
            result=(_whole(output, "output", "content", "diff") if output else None) or _whole(span, "new_context"),
            error=error,
            span=span,
            ran=ran,
        )

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        return text_message(_whole(span, "user_prompt", "new_context"), "user") if span.role is Role.AGENT else None

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        # It is only the text of the reply, so one that may have gone on to a tool would be misread as the answer.
        call = self.model_call(span)
        if call.stopped_for_tools or not call.finish_reason:
            return None
        return text_message(_whole(span, "response.model_output"), "assistant")

    def instructions(self, span: Span, logs: Sequence[LogRecord]) -> str | None:
        return _whole(span, "user_system_prompt")


def _arguments(span: Span) -> dict[str, Any] | None:
    if "tool_input" in span:
        return json_object(_whole(span, "tool_input"))
    # `file_path` is only one of its tool's arguments: with that alone, different edits of a file would look the same.
    return {"command": command} if (command := _whole(span, "full_command")) else None


def _whole(fields: Attributes, *keys: str) -> str | None:
    """The first of these texts that was not cut at the content limit, less a heading such as `[TOOL INPUT: Bash]`."""
    text = string(first(fields, *(key for key in keys if not fields.flag(f"{key}_truncated"))))
    return text and string(_HEADING.sub("", text))


def _is_false(span: Span, key: str) -> bool:
    return span.get(key) is False or span.text(key) == "false"


def _count(span: Span, key: str) -> int | None:
    count = span.integer(key)
    return count if count is not None and 0 <= count < 2**60 else None
