"""Asking the brokers where each partition ends. Silence alone could as well be a lost connection."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from tracescore.common.clock import Clock
from tracescore.receiver.kafka.partition import DatedOffset

TIMEOUT_SECONDS = 5.0
RECOVERY_SECONDS = 10.0
"""How long a partition that was out of reach is not trusted to be quiet: Collectors have yet to retry."""


class LogEnds:
    """Call `ask`, and collect `answers` later. Neither blocks."""

    def __init__(self, admin: AdminClient, topic: str, clock: Clock) -> None:
        self._admin, self._topic, self._clock = admin, topic, clock
        self._asked: dict[int, tuple[float, Future[Any]]] = {}
        self._not_before: dict[int, float] = {}
        self._answered_at = clock.monotonic()

    def ask(self, partitions: Iterable[int]) -> None:
        now, date = self._clock.monotonic(), self._clock.time()
        # A replica with no partition asks too, to know whether that is because Kafka is out of reach.
        wanted = {
            TopicPartition(self._topic, partition): OffsetSpec.latest()  # type: ignore[no-untyped-call]
            for partition in list(partitions) or [0]
            if partition not in self._asked and now >= self._not_before.get(partition, now)
        }
        if wanted:
            for asked, answer in self._admin.list_offsets(wanted, request_timeout=TIMEOUT_SECONDS).items():
                self._asked[asked.partition] = date, answer

    def answers(self) -> dict[int, DatedOffset]:
        self._admin.poll(0)
        now, ends = self._clock.monotonic(), {}
        for partition in [partition for partition, (_, answer) in self._asked.items() if answer.done()]:
            date, answer = self._asked.pop(partition)
            if answer.exception() or answer.result().offset < 0:
                self._not_before[partition] = now + RECOVERY_SECONDS
            else:
                ends[partition], self._answered_at = DatedOffset(answer.result().offset, date), now
        return ends

    def silent_for(self) -> float:
        return self._clock.monotonic() - self._answered_at
