"""An OTLP JSON request, as today's senders write it and as those from before OTLP 0.15 did."""

from collections.abc import Iterator
from typing import Any

from tracescore.receiver.otlp.json_decoding import from_document
from tracescore.receiver.otlp.signals import SIGNALS, Decoded, Signal, json_keys


def matches(document: dict[str, Any]) -> bool:
    holds_other_otlp = not document or "resourceMetrics" in document
    return holds_other_otlp or any(signal.is_in(document) for signal in SIGNALS.values())


def decode(document: dict[str, Any]) -> Iterator[Decoded]:
    for signal in [signal for signal in SIGNALS.values() if signal.is_in(document)]:
        _rename_libraries_to_scopes(signal, document)
        yield from_document(signal, document)


def _rename_libraries_to_scopes(signal: Signal, document: dict[str, Any]) -> None:
    """A scope was once an instrumentation library. Left under that name, its spans would be ignored."""
    resources, scopes, _ = signal.levels
    for resource in _objects(document, resources):
        libraries = _take(resource, scopes.replace("scope", "instrumentation_library"))
        if libraries and not any(resource.get(key) for key in json_keys(scopes)):
            resource[json_keys(scopes)[0]] = libraries
            for scope in _objects(resource, scopes):
                scope.setdefault("scope", _take(scope, "instrumentation_library"))


def _take(holder: dict[str, Any], field: str) -> object:
    camel, snake = json_keys(field)
    return holder.pop(camel, None) or holder.pop(snake, None)


def _objects(holder: dict[str, Any], field: str) -> list[dict[str, Any]]:
    lists = (holder.get(key) for key in json_keys(field))
    return [item for items in lists if isinstance(items, list) for item in items if isinstance(item, dict)]
