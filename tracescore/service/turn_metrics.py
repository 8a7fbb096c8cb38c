"""Metrics about stored turns, and the runs that wait for them."""

from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge

Limit = Literal["turn", "conversation", "store", "lag"]


class TurnMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._limits = Counter(
            "tracescore_history_limits", "Turns and runs that met a limit on history.", ["limit"], registry=registry
        )
        self._waiting = Gauge(
            "tracescore_waiting_runs", "Closed runs that wait for earlier turns or delegates.", registry=registry
        )
        for limit in get_args(Limit):
            self._limits.labels(limit)

    def count_limit(self, limit: Limit, times: int = 1) -> None:
        if times:
            self._limits.labels(limit).inc(times)

    def show(self, waiting_runs: int) -> None:
        self._waiting.set(waiting_runs)
