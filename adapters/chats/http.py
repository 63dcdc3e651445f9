"""The HTTP client that every chat is called through."""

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
    return aiohttp.ClientSession(connector=connector, timeout=timeout(), request_class=Request)
