"""One trace whose spans come from several processes."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from support.telemetry import REMOTE, SERVER, Trace
from tracescore.receiver.files import runs_in

CLIENT = Span.SPAN_KIND_CLIENT
STOPS = {"gen_ai.response.finish_reasons": ["stop"]}
STOPS_FOR_TOOLS = {"gen_ai.response.finish_reasons": ["tool_calls"]}


def processes(*services):
    """A `Trace` for each service, all with one id."""
    traces = [Trace(service) for service in services]
    for trace in traces:
        trace.id = traces[0].id
    return traces


def call(caller, parent, callee, **fields):
    """Adds a client span and the server span under it, and returns the latter."""
    return callee.span(
        "POST /", caller.span("POST", parent, kind=CLIENT, **fields), kind=SERVER, flags=REMOTE, **fields
    )


def runs_of(traces, selectors=()):
    return runs_in(traces[0].id, [record for trace in traces for record in trace.records()], selectors)
