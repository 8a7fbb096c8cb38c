"""OTLP clients that retry what a Collector retries, with a growing and jittered pause."""

import random
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import grpc
import requests

from support.processes import http

PROTOBUF, JSON = "application/x-protobuf", "application/json"
SENDERS = 4
TIMEOUT_SECONDS, GIVE_UP_SECONDS = 30, 300
_RETRIED_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_RETRIED_STATUSES = (429, 502, 503, 504)

Send = Callable[[bytes], int]
"""Returns how many times the request was sent again."""


def over_grpc(address: str) -> Send:
    """Each has a connection of its own."""
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)])

    def attempt(body: bytes) -> bool:
        try:
            channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(body, TIMEOUT_SECONDS)
        except grpc.RpcError as error:
            if error.code() in _RETRIED_CODES:
                return False
            raise
        return True

    return lambda body: _send_until_accepted(attempt, body)


def over_http(address: str, content_type: str = PROTOBUF, headers: dict[str, str] | None = None) -> Send:
    url, all_headers = f"http://{address}/v1/traces", {"Content-Type": content_type, **(headers or {})}

    def attempt(body: bytes) -> bool:
        try:
            response = http.post(url, body, headers=all_headers, timeout=TIMEOUT_SECONDS)
        except (requests.ConnectionError, requests.Timeout):
            return False
        if response.status_code not in _RETRIED_STATUSES:
            response.raise_for_status()
        return response.ok

    return lambda body: _send_until_accepted(attempt, body)


def send_all(send: Send, bodies: Iterable[bytes]) -> None:
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, bodies))


def _send_until_accepted(attempt: Callable[[bytes], bool], body: bytes) -> int:
    deadline, retries = time.monotonic() + GIVE_UP_SECONDS, 0
    while not attempt(body):
        assert time.monotonic() < deadline, f"a request was still refused after {GIVE_UP_SECONDS} s"
        time.sleep(min(1.5**retries, 10) * random.uniform(1, 1.5))
        retries += 1
    return retries
