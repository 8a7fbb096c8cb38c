"""Grafana Tempo's JSON: OTLP under `batches` (Grafana's download, and API v1) or under `trace` (API v2)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tracescore.receiver.files import otlp_json
from tracescore.receiver.otlp.signals import Decoded, Undecodable
from tracescore.receiver.runs.frozen_state import INCOMPLETE

_BATCH_KEYS = {"resource", "scopeSpans", "instrumentationLibrarySpans"}


def matches(document: dict[str, Any]) -> bool:
    trace = document.get("trace", document)
    return isinstance(trace, dict) and (_has_batches(trace) or otlp_json.matches(trace))


def decode(document: dict[str, Any]) -> Iterator[Decoded]:
    trace = document.get("trace", document)
    if not trace:
        raise Undecodable("Tempo's reply holds no trace")
    requests = otlp_json.decode({"resourceSpans": trace["batches"]} if "batches" in trace else trace)
    is_partial = document.get("status") in ("PARTIAL", "partial", 1)
    yield from map(_marked_incomplete, requests) if is_partial else requests
    if is_partial:
        raise Undecodable("Tempo returned only part of this trace; raise its max_bytes_per_trace")


def _marked_incomplete(decoded: Decoded) -> Decoded:
    """Tempo may have left out only leaves, such as a forbidden call, and then no other span shows the gap."""
    for resource in getattr(decoded.request, "resource_spans", ()):
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            span.attributes.add(key=INCOMPLETE, value={"bool_value": True})
    return replace(decoded, encoded=decoded.request.SerializeToString())


def _has_batches(trace: dict[str, Any]) -> bool:
    batches = trace.get("batches")
    return isinstance(batches, list) and all(isinstance(each, dict) and each.keys() & _BATCH_KEYS for each in batches)
