"""Spans and log records, as OTLP carries them."""
