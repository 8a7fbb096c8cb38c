"""Starting the parts in order, and stopping them in reverse.

request -> Intake -> SpanBuffer -> Sweeper -> (JobRunner) -> Recorder -> Ledger -> Delivery -> destination
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Self

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry, Info, ProcessCollector, disable_created_metrics, generate_latest

from tracescore import __version__
from tracescore.core.clock import Clock
from tracescore.core.errors import StorageError
from tracescore.core.ledger import Ledger
from tracescore.core.score import Score
from tracescore.core.web_server import WebServer
from tracescore.exporter.delivery import Delivery
from tracescore.exporter.delivery_metrics import DeliveryMetrics
from tracescore.exporter.jsonl import JsonlFile
from tracescore.exporter.score_metrics import ScoreMetrics
from tracescore.gate import live
from tracescore.receiver.buffer import Limits, SpanBuffer
from tracescore.receiver.buffer_store import BufferStore
from tracescore.receiver.completion import Rules
from tracescore.receiver.grpc_server import GrpcServer
from tracescore.receiver.http_server import otlp_application
from tracescore.receiver.intake import Intake
from tracescore.receiver.run_metrics import RunMetrics
from tracescore.scorers.lanes import Lanes
from tracescore.scorers.manifest import ANY_AGENT
from tracescore.scorers.manifests import Manifests
from tracescore.service import live_manifests, retention, sweeper
from tracescore.service.data_folder import own_data_folder
from tracescore.service.job_runner import JobRunner
from tracescore.service.page import open_page
from tracescore.service.recorder import Listener, Recorder
from tracescore.service.settings import ROWS_DESTINATION, Settings
from tracescore.service.threads import Threads
from tracescore.web.probes import probe_routes

DRAIN_SECONDS = 8.0
"""On the way out, how long runs that have ended get to be scored and delivered."""

log = structlog.get_logger()


class Service:
    """A context manager. Entering it raises UserError if it cannot start."""

    def __init__(self, settings: Settings, clock: Clock, listeners: Sequence[Listener] = ()) -> None:
        self._settings, self._clock, self._listeners = settings, clock, listeners
        self._ready = False
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Info("tracescore_build", "The release that is running.", registry=registry).info({"version": __version__})
        self._score_metrics = ScoreMetrics(registry)
        self._run_metrics = RunMetrics(registry, settings.buffer_limit)
        self._delivery_metrics = DeliveryMetrics(registry)
        self._threads = Threads(registry)

    @property
    def failed(self) -> bool:
        return self._threads.failed.is_set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._open_stores(stack)
            self._start_work(stack)
            self._listen(stack)
            self._stack = stack.pop_all()
        self._ready = True
        destinations = [delivery.name for delivery in self._deliveries]
        log.info("ready", grpc=str(self.grpc), http=str(self.http), admin=str(self.admin), destinations=destinations)
        return self

    def __exit__(self, *_: object) -> None:
        self._ready = False
        self._stack.close()
        log.info("stopped")

    def _open_stores(self, stack: ExitStack) -> None:
        settings = self._settings
        # Read first, so that a bad manifest stops the start before anything is created.
        rules = Rules(settings.settle, Manifests.load(settings.manifests).selectors)
        stack.enter_context(own_data_folder(settings.data_dir))
        self._ledger = stack.enter_context(closing(Ledger(settings.data_dir, self._clock)))
        store = stack.enter_context(closing(BufferStore(settings.data_dir)))
        limits = Limits(settings.buffer_limit, settings.max_open_traces, settings.abandon_after)
        self._buffer = SpanBuffer(store, rules, limits, self._clock)
        self._manifests = live_manifests.LiveManifests(
            settings.manifests, self._ledger.digests, self._registry, self._adopt
        )

    def _start_work(self, stack: ExitStack) -> None:
        ledger, threads, clock = self._ledger, self._threads, self._clock
        self._deliveries = self._open_destinations()
        names = [delivery.name for delivery in self._deliveries]
        recorder = Recorder(ledger, self._settings, threads, names, [self._announce, *self._listeners])
        lanes = stack.enter_context(closing(Lanes(clock, self._registry, ledger.judge_usage)))
        self._jobs = JobRunner(ledger.jobs, lanes, recorder, threads, self._registry, clock)
        main_loop = sweeper.Sweeper(
            buffer=self._buffer,
            ledger=ledger,
            manifests=lambda: self._manifests.current,
            recorder=recorder,
            jobs=self._jobs,
            metrics=self._run_metrics,
            threads=threads,
            clock=clock,
        )
        pruner = retention.Retention(ledger, self._settings, self._delivery_metrics, clock)
        anchors = live.AnchorChecks(
            self._settings.anchor_checks, lambda: self._manifests.current, lanes, self._registry, clock
        )
        stack.callback(self._stop_work)
        threads.repeat("anchors", anchors.step, live.PAUSE_SECONDS, joined=False)
        threads.repeat("sweeper", main_loop.sweep, sweeper.PAUSE_SECONDS)
        threads.repeat("manifests", self._manifests.poll, live_manifests.POLL_SECONDS)
        threads.repeat("retention", pruner.prune, retention.PAUSE_SECONDS)
        threads.start("jobs", self._jobs.run)
        for delivery in self._deliveries:
            threads.start(f"delivery {delivery.name}", partial(delivery.run, threads.stop), joined=False)

    def _open_destinations(self) -> list[Delivery]:
        settings = self._settings
        deliver = partial(Delivery, outbox=self._ledger.outbox, metrics=self._delivery_metrics, clock=self._clock)
        deliveries = [deliver(ROWS_DESTINATION, JsonlFile(settings.data_dir))]
        for each in settings.destinations:
            explanations = settings.explanations if each.explanations is None else each.explanations
            deliveries.append(deliver(each.name, each.open(self._clock), explanations=explanations))
        return deliveries

    def _listen(self, stack: ExitStack) -> None:
        settings = self._settings
        admin = WebServer(self._admin_application(stack), settings.admin)
        stack.callback(admin.stop)
        stack.callback(self._drain)
        intake = Intake(self._buffer, settings.token, self._registry)
        http = WebServer(otlp_application(intake), settings.http, settings.tls.for_http() if settings.tls else None)
        stack.callback(http.stop)
        grpc = GrpcServer(intake, settings.grpc, settings.tls)
        stack.callback(grpc.stop)
        self.admin, self.http, self.grpc = admin.address, http.address, grpc.address

    def _admin_application(self, stack: ExitStack) -> web.Application:
        page = open_page(self._settings, self._buffer, self._deliveries, self._registry, self._clock)
        application = web.Application()
        application.add_routes(stack.enter_context(page).routes())
        application.add_routes(
            probe_routes(is_healthy=lambda: not self.failed, is_ready=lambda: self._ready, metrics=self._scrape)
        )
        return application

    def _adopt(self, manifests: Manifests) -> None:
        self._buffer.select_roots_by(manifests.selectors)
        named = [manifest for manifest in manifests if manifest.agent != ANY_AGENT]
        self._score_metrics.expect({each.agent: [(m.name, m.version) for m in each.measurements] for each in named})

    def _announce(self, scores: Sequence[Score]) -> None:
        self._score_metrics.count(scores)
        for delivery in self._deliveries:
            delivery.wake()

    def _scrape(self) -> bytes:
        self._run_metrics.show(self._buffer.state())
        with suppress(StorageError):
            self._delivery_metrics.show(self._ledger.outbox.backlogs(), self._clock.time())
            self._jobs.show()
        return generate_latest(self._registry)

    def _drain(self) -> None:
        """Nothing is lost without this, but a sidecar's volume may not outlive its pod."""
        deadline = self._clock.monotonic() + DRAIN_SECONDS
        stages: list[Callable[[], bool]] = [self._buffer.is_at_rest, self._jobs.is_idle, self._all_delivered]
        with suppress(StorageError):
            for done in stages:
                while not self.failed and not done() and self._clock.monotonic() < deadline:
                    self._clock.sleep(0.05)

    def _all_delivered(self) -> bool:
        backlogs = self._ledger.outbox.backlogs()
        return all(
            each.failing or each.name not in backlogs or not backlogs[each.name].pending for each in self._deliveries
        )

    def _stop_work(self) -> None:
        self._threads.stop.set()
        self._jobs.wake()
        # With the journal emptied into chunks, the next start has nothing to replay.
        if self._threads.join(seconds_each=2) and not self.failed:
            with suppress(StorageError):
                while self._buffer.tidy(everything=True):
                    pass
