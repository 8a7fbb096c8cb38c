"""Grafana Tempo's JSON: OTLP under `batches` (Grafana's download, and API v1) or under `trace` (API v2)."""

from collections.abc import Iterator
from typing import Any

from tracescore.receiver.files import otlp_json
from tracescore.receiver.otlp.signals import Decoded, Undecodable

_BATCH_KEYS = {"resource", "scopeSpans", "instrumentationLibrarySpans"}


def matches(document: dict[str, Any]) -> bool:
    trace = document.get("trace", document)
    return isinstance(trace, dict) and (_has_batches(trace) or otlp_json.matches(trace))


def decode(document: dict[str, Any]) -> Iterator[Decoded]:
    trace = document.get("trace", document)
    if not trace:
        raise Undecodable("Tempo's reply holds no trace")
    yield from otlp_json.decode({"resourceSpans": trace["batches"]} if "batches" in trace else trace)
    if document.get("status") in ("PARTIAL", "partial", 1):
        raise Undecodable("Tempo returned only part of this trace; raise its max_bytes_per_trace")


def _has_batches(trace: dict[str, Any]) -> bool:
    batches = trace.get("batches")
    return isinstance(batches, list) and all(isinstance(each, dict) and each.keys() & _BATCH_KEYS for each in batches)
