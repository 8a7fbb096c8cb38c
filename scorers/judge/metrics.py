"""Metrics about calls to judges."""

from prometheus_client import CollectorRegistry, Counter, Histogram

from tracescore.scorers.judge.reply import Reply


class JudgeMetrics:
    def __init__(self, registry: CollectorRegistry | None) -> None:
        self._calls = Counter(
            "tracescore_judge_calls", "Requests to judges, retries included.", ["judge", "result"], registry=registry
        )
        self._tokens = Counter(
            "tracescore_judge_tokens", "Tokens that judges used.", ["judge", "type"], registry=registry
        )
        self._errors = Counter(
            "tracescore_judge_errors", "Judge scores that ended as `error`.", ["judge", "reason"], registry=registry
        )
        self._latency = Histogram(
            "tracescore_judge_latency_seconds",
            "The time of answered requests.",
            ["judge"],
            buckets=(0.5, 1, 2, 5, 10, 20, 60),
            registry=registry,
        )

    def answered(self, judge: str, reply: Reply) -> None:
        self._calls.labels(judge, "answered").inc()
        self._tokens.labels(judge, "input").inc(reply.input_tokens)
        self._tokens.labels(judge, "output").inc(reply.output_tokens)
        self._latency.labels(judge).observe(reply.latency_ms / 1000)

    def call_failed(self, judge: str, reason: str) -> None:
        self._calls.labels(judge, reason.removeprefix("judge_")).inc()

    def score_errored(self, judge: str, reason: str) -> None:
        self._errors.labels(judge, reason).inc()
