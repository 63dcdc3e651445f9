"""The HTTP client that every chat is called through."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import aiohttp
from yarl import URL

from .. import network
from ..problems import Problem
from . import MaybeSent, NotSent

PATIENCE = 15
CONNECT_PATIENCE = 5
LARGEST_REPLY = 32 * 2**20
_NEVER_LEFT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


@contextmanager
def failures() -> Iterator[None]:
    """Wraps a request, and turns a failed connection into `NotSent` or `MaybeSent`.

    aiohttp's own texts are left out, since they quote the address, which may hold a token.
    """
    try:
        yield
    except _NEVER_LEFT as error:
        raise NotSent(Problem("unreachable", type(error).__name__)) from None
    except (aiohttp.ClientError, OSError):
        raise MaybeSent("no reply") from None


def timeout(total: float = PATIENCE) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=total, connect=CONNECT_PATIENCE)


class _Response(aiohttp.ClientResponse):
    """Bounds the body, whichever library reads it."""

    async def read(self) -> bytes:
        if self._body is None:
            try:
                await self.content.readexactly(LARGEST_REPLY + 1)
            except asyncio.IncompleteReadError as whole:
                self._body = whole.partial
            else:
                self.close()
                raise aiohttp.ClientPayloadError
        return await super().read()


def session() -> aiohttp.ClientSession:
    proxy_for = lru_cache(maxsize=8)(network.proxy_for)

    class Request(aiohttp.ClientRequest):
        """Each host gets its own proxy, whatever a library asks for."""

        def update_proxy(self, *_: Any, **__: Any) -> None:
            proxy = proxy_for(str(self.url.origin()))
            super().update_proxy(URL(proxy) if proxy else None, None, None)

    # aiohttp has loaded the system's certificates already, and a second set would take memory.
    connector = aiohttp.TCPConnector(
        ssl=network.system_has_certificates() or network.certificates()
    )
    return aiohttp.ClientSession(
        connector=connector, timeout=timeout(), request_class=Request, response_class=_Response
    )
