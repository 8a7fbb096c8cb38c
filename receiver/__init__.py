"""OTLP in, the durable span buffer, and the decision that a run has ended."""
