"""Whole requests and responses as OpenAI, Anthropic, Bedrock, Gemini and LangChain write them.

Many instrumentations keep one in a single attribute, which outlasts the SDK's limit on the number of attributes.
"""

from dataclasses import replace
from typing import Any

from tracescore.common.numbers import as_integer
from tracescore.core.calls import Message, Messages, Response, ToolRequest, Usage
from tracescore.core.conventions.messages import read_messages, role_of, text_message, unwrap_message
from tracescore.core.conventions.payloads import first, json_object, mapping, objects, string, structured

_INPUT_KEYS = ("input_tokens", "prompt_tokens", "inputTokens", "prompt_token_count", "promptTokenCount")
_OUTPUT_KEYS = ("output_tokens", "completion_tokens", "outputTokens", "candidates_token_count", "candidatesTokenCount")
_CACHE_KEYS = (
    ("cache_read_input_tokens", "cacheReadInputTokens"),
    ("cache_creation_input_tokens", "cacheWriteInputTokens"),
)
"""Anthropic and Bedrock leave these out of the input count. The others include theirs."""


def read_request_body(value: Any) -> Messages:
    """The messages that were sent, the system prompt first. None for a shape that is not known."""
    body = structured(value)
    if not isinstance(body, dict):
        body = {"messages": body}
    items = first(body, "messages", "input", "contents")
    if isinstance(items, list) and items and isinstance(items[0], list):
        items = items[0]  # LangChain sends a batch, of one.
    if isinstance(items, str) and "model" in body:
        messages = text_message(items, "user")
    else:
        known = isinstance(items, list) and any(role_of(unwrap_message(item)) for item in objects(items))
        messages = read_messages(items, "user") if known else None
    system = read_messages({"role": "system", "content": first(body, "system", "instructions")}, "system")
    return messages and (*(system or ()), *messages)


def read_response_body(value: Any) -> Response | None:
    """None for a shape that is not known."""
    match structured(value):
        case [dict(body)] | dict(body):
            response = _read_reply(body)
        case _:
            return None
    if response and (counts := mapping(first(body, "usage", "usage_metadata", "usageMetadata"))):
        response = replace(response, usage=read_usage(counts))
    return response and replace(response, model=response.model or string(body.get("model")))


def read_usage(counts: dict[str, Any]) -> Usage:
    given, returned = _count(first(counts, *_INPUT_KEYS)), _count(first(counts, *_OUTPUT_KEYS))
    read, written = (_count(first(counts, *keys)) for keys in _CACHE_KEYS)
    details = mapping(first(counts, "prompt_tokens_details", "input_tokens_details", "input_token_details")) or counts
    included = first(details, "cached_tokens", "cache_read", "cached_content_token_count", "cachedContentTokenCount")
    return Usage(
        input_tokens=None if given is None else given + (read or 0) + (written or 0),
        output_tokens=returned,
        cache_read_tokens=read or _count(included),
        cache_write_tokens=written,
    )


def _read_reply(body: dict[str, Any]) -> Response | None:
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            return _response(message, choice.get("finish_reason"))
        case {"output": list(items), "object": "response"}:
            return _response(items, mapping(body.get("incomplete_details")).get("reason"))
        case {"role": "assistant", "content": list(), "stop_reason": reason}:
            return _response(body, reason)
        case {"output": {"message": dict(message)}, "stopReason": reason}:
            return _response(message, reason)
        case {"candidates": [dict(candidate), *_]}:
            return _gemini(candidate)
        case {"generations": [[{"message": dict(message)} as generation, *_], *_]}:
            return _langchain(unwrap_message(message), mapping(generation.get("generation_info")))
    return None


def _response(messages: Any, finish_reason: Any) -> Response:
    return Response(messages=read_messages(messages, "assistant"), finish_reason=string(finish_reason))


def _gemini(candidate: dict[str, Any]) -> Response:
    response = _response(candidate.get("content"), first(candidate, "finish_reason", "finishReason"))
    grounding = mapping(first(candidate, "grounding_metadata", "groundingMetadata"))
    if not (queries := first(grounding, "web_search_queries", "webSearchQueries")):
        return response
    search = ToolRequest(name="google_search", arguments=json_object({"queries": queries}), by_provider=True)
    return replace(response, messages=(Message(role="assistant", tool_requests=(search,)), *(response.messages or ())))


def _langchain(message: dict[str, Any], generation_info: dict[str, Any]) -> Response:
    metadata = generation_info | mapping(message.get("response_metadata"))
    return replace(
        _response(message, first(metadata, "finish_reason", "stop_reason")),
        usage=read_usage(mapping(message.get("usage_metadata"))),
        model=string(metadata.get("model_name")),
    )


def _count(value: Any) -> int | None:
    count = as_integer(value)
    return count if count is not None and 0 <= count < 2**62 else None
