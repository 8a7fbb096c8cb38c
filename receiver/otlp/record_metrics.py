"""Counting what became of the spans and log records that came in."""

from prometheus_client import CollectorRegistry, Counter

from tracescore.receiver.otlp.batch import REJECTIONS, Batch
from tracescore.receiver.otlp.signals import SIGNALS, Signal


class RecordMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(outcome: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"tracescore_records_{outcome}", meaning, ["signal", *labels], registry=registry)

        accepted = counter("accepted", "Spans and log records written to the buffer.")
        ignored = counter("ignored", "Scores that came back, and log records without message content.")
        self._accepted = {signal: accepted.labels(signal) for signal in SIGNALS}
        self._ignored = {signal: ignored.labels(signal) for signal in SIGNALS}
        self._rejected = counter(
            "rejected", "Bad spans and log records, left out of requests that were otherwise accepted.", "reason"
        )
        for signal in SIGNALS:
            for reason in REJECTIONS:
                self._rejected.labels(signal, reason)

    def count(self, signal: Signal, batch: Batch) -> None:
        self._accepted[signal.name].inc(batch.accepted)
        if batch.ignored:
            self._ignored[signal.name].inc(batch.ignored)
        for reason, count in batch.rejected.items():
            self._rejected.labels(signal.name, reason).inc(count)
