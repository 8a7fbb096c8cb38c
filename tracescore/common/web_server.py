"""An aiohttp application on a thread of its own, so that one server's work never holds up another's."""

import asyncio
import hmac
import ssl
import threading
from collections.abc import Coroutine
from typing import Any

from aiohttp import web
from pydantic import SecretStr

from tracescore.common.address import HostPort
from tracescore.common.errors import UserError


class WebServer:
    """Listens from its creation until `stop`. Raises UserError if it cannot."""

    def __init__(self, application: web.Application, address: HostPort, tls: ssl.SSLContext | None = None) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name=f"http {address}", daemon=True)
        self._thread.start()
        try:
            self._call(self._listen(application, address, tls))
        except OSError as error:
            self.stop()
            raise cannot_listen(address, error.strerror) from None
        self.address = HostPort(address.host, self._runner.addresses[0][1])

    def stop(self) -> None:
        self._call(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self, application: web.Application, address: HostPort, tls: ssl.SSLContext | None) -> None:
        # Bodies are inflated by the handler, which holds them to a limit.
        self._runner = web.AppRunner(application, access_log=None, auto_decompress=False, shutdown_timeout=2)
        await self._runner.setup()
        await web.TCPSite(self._runner, address.host, address.port, ssl_context=tls).start()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()


def cannot_listen(address: HostPort, why: str | None) -> UserError:
    return UserError(f"cannot listen on {address}: {why}")


def has_bearer_token(authorization: str, token: SecretStr | None) -> bool:
    """Whether an Authorization header carries the bearer token, if one is needed."""
    if token is None:
        return True
    scheme, _, given = authorization.partition(" ")
    matches = hmac.compare_digest(given.strip().encode(errors="replace"), token.get_secret_value().encode())
    return matches and scheme.lower() == "bearer"
