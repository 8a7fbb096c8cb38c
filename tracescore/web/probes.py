"""`/healthz`, `/readyz` and `/metrics`."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from tracescore.common.address import HostPort
from tracescore.common.web_server import WebServer


def probe_routes(
    *, is_healthy: Callable[[], bool], is_ready: Callable[[], bool], metrics: Callable[[], bytes]
) -> list[web.RouteDef]:
    """The probes never wait for a lock or the disk, so that a busy service is not taken for a dead one."""

    async def healthz(_: web.Request) -> web.Response:
        return _answer(is_healthy())

    async def readyz(_: web.Request) -> web.Response:
        return _answer(is_ready())

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=await asyncio.to_thread(metrics), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)]


@contextmanager
def starting_probes(address: HostPort) -> Iterator[None]:
    """Answers "alive, and not ready", so that a pod is not restarted in the middle of a long migration."""
    application = web.Application()
    application.add_routes(probe_routes(is_healthy=lambda: True, is_ready=lambda: False, metrics=bytes))
    server = WebServer(application, address)
    try:
        yield
    finally:
        server.stop()


def _answer(good: bool) -> web.Response:
    return web.Response(text="ok\n") if good else web.Response(status=503, text="unavailable\n")
