"""What every framework needs: a tracer provider that sends spans to the Collector."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def start_tracing():
    """Sends to OTEL_EXPORTER_OTLP_ENDPOINT (http://localhost:4318 by default), and flushes when the process exits."""
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
