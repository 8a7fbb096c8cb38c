"""Each page, with the API route that gives the same."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tracescore.common.address import HostPort
from tracescore.common.options import Options
from tracescore.web.documents import Document
from tracescore.web.queries import FailuresQuery, RunQuery, TraceQuery, TrendsQuery
from tracescore.web.reports import Reports
from tracescore.web.status import Status

LATEST_FAILURES = 5


class Endpoints(NamedTuple):
    """How to send spans here, for a page that has nothing to show yet."""

    grpc: HostPort
    http: HostPort
    tls: bool
    token: bool
    kafka_topic: str | None


class View(NamedTuple):
    name: str
    """Of its template, and of its route under `/api/`."""
    path: str
    query: type[Options]
    report: Callable[[Any], Document]
    extras: Callable[[Any], Document] = lambda _: {}
    """What only the page needs."""


def views(reports: Reports, status: Status, endpoints: Endpoints) -> list[View]:
    def first_steps(_: Options) -> Document:
        empty = reports.is_empty()
        return {"empty": empty, "endpoints": endpoints} | ({"status": status.report()} if empty else {})

    def overview(query: TrendsQuery) -> Document:
        latest = FailuresQuery(
            window=query.window, agent=query.agent, name=query.name, dimensions=query.dimensions, limit=LATEST_FAILURES
        )
        extras = first_steps(query) | {"latest": reports.failures(latest)["items"]}
        return extras if "status" in extras else extras | {"status": status.report()}

    return [
        View("trends", "/", TrendsQuery, reports.trends, overview),
        View("failures", "/failures", FailuresQuery, reports.failures, first_steps),
        View("trace", "/trace", TraceQuery, reports.trace),
        View("run", "/run", RunQuery, reports.run),
        View("status", "/status", Options, lambda _: status.report()),
    ]
