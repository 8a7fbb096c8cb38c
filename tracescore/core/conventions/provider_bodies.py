"""Whole requests and responses as OpenAI, Anthropic, Bedrock, Gemini and LangChain write them.

Many instrumentations keep one in a single attribute, which outlasts the SDK's limit on the number of attributes.
"""

from dataclasses import replace
from typing import Any

from tracescore.common.numbers import as_integer, as_number
from tracescore.core.calls import Message, Messages, Response, ToolRequest, Usage
from tracescore.core.conventions.entities import entity_messages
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


def read_reply(value: Any) -> Messages:
    """A model's reply, from its whole response or from the part that was kept: a message, output items or text."""
    if isinstance(value, str):
        return text_message(value, "assistant")
    if response := read_response_body(value):
        return response.messages
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, dict) and ("type" in item or "tool_calls" in item) for item in items):
        return read_messages(items, "assistant")
    return entity_messages(value, "assistant")


def read_cost(amounts: dict[str, Any]) -> float | None:
    """The total of a cost that is itemised, such as by input and output."""
    total = first(amounts, "total", "total_cost")
    parts = [as_number(amount) for amount in (amounts.values() if total is None else [total])]
    known = [part for part in parts if part is not None and 0 <= part < 2**62]
    return sum(known) if parts and len(known) == len(parts) else None


def read_usage(counts: dict[str, Any]) -> Usage:
    given, returned = token_count(first(counts, *_INPUT_KEYS)), token_count(first(counts, *_OUTPUT_KEYS))
    read, written = (token_count(first(counts, *keys)) for keys in _CACHE_KEYS)
    details = mapping(first(counts, "prompt_tokens_details", "input_tokens_details", "input_token_details")) or counts
    included = first(details, "cached_tokens", "cache_read", "cached_content_token_count", "cachedContentTokenCount")
    cached = (read or 0) + (written or 0)
    if "prompt_tokens" in counts and cached <= (given or 0):
        cached = 0  # A gateway that answers in OpenAI's form includes them, and passes Anthropic's fields on too.
    return Usage(
        input_tokens=None if given is None else given + cached,
        output_tokens=returned,
        cache_read_tokens=read or token_count(included),
        cache_write_tokens=written or token_count(details.get("cache_creation")),
    )


def _read_reply(body: dict[str, Any]) -> Response | None:
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            return _response(message, choice.get("finish_reason"))
        case {"choices": [{"text": str(text)} as choice, *_]}:
            return _response({"role": "assistant", "content": text}, choice.get("finish_reason"))
        case {"output": list(items), "object": "response"}:
            return _response(items, mapping(body.get("incomplete_details")).get("reason"))
        case {"role": "assistant", "stop_reason": reason}:
            return _response(body, reason)
        case {"output": {"message": dict(message)}, "stopReason": reason}:
            return _response(message, reason)
        case {"candidates": [dict(candidate), *_]}:
            return _gemini(candidate)
        case {"generations": [[{"message": dict(message)} as generation, *_], *_]}:
            return _langchain(unwrap_message(message), mapping(generation.get("generation_info")))
        case {"generations": [[{"text": str(text)} as generation, *_], *_]}:
            return _langchain({"role": "assistant", "content": text}, mapping(generation.get("generation_info")))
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


def token_count(value: Any) -> int | None:
    count = as_integer(value)
    return count if count is not None and 0 <= count < 2**62 else None
