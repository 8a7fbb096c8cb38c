"""Putting the page together from the running service's parts."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from prometheus_client import CollectorRegistry

from tracescore.core.clock import Clock
from tracescore.core.ledger import Ledger
from tracescore.exporter.delivery import Delivery
from tracescore.receiver.buffer import SpanBuffer
from tracescore.service.settings import Settings
from tracescore.web.documents import Documents
from tracescore.web.reports import Reports
from tracescore.web.site import Site
from tracescore.web.status import Status
from tracescore.web.views import Inlets, views
from tracescore.web.worker import Worker


@contextmanager
def open_page(
    settings: Settings, buffer: SpanBuffer, deliveries: Sequence[Delivery], registry: CollectorRegistry, clock: Clock
) -> Iterator[Site]:
    # A connection of its own, so that a commit never waits for a reader.
    with closing(Ledger(settings.data_dir, clock)) as ledger, closing(Worker(clock)) as worker:
        reports = Reports(ledger, Documents(settings.show_content, settings.trace_url), clock)
        status = Status(
            ledger=ledger,
            buffer_state=buffer.state,
            buffer_limit=int(settings.buffer_limit),
            deliveries=deliveries,
            runs_without_manifest=lambda: registry.get_sample_value("tracescore_runs_without_manifest_total"),
            clock=clock,
        )
        inlets = Inlets(settings.grpc, settings.http, tls=settings.tls is not None, token=settings.token is not None)
        yield Site(views(reports, status, inlets), settings.admin_token, worker)
