"""`/healthz`, `/readyz` and `/metrics`."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4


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


def _answer(good: bool) -> web.Response:
    return web.Response(text="ok\n") if good else web.Response(status=503, text="unavailable\n")
