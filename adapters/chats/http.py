"""The HTTP client that every chat is called through."""

from functools import lru_cache
from typing import Any

import aiohttp
from yarl import URL

from .. import network

PATIENCE = 15
CONNECT_PATIENCE = 5
# After any other failure, the chat may have the message.
NEVER_LEFT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


def timeout(total: float = PATIENCE) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=total, connect=CONNECT_PATIENCE)


def session() -> aiohttp.ClientSession:
    proxy_for = lru_cache(maxsize=8)(network.proxy_for)

    class Request(aiohttp.ClientRequest):
        """Each host gets its own proxy, whatever a library asks for."""

        def update_proxy(self, *_: Any, **__: Any) -> None:
            proxy = proxy_for(str(self.url.origin()))
            super().update_proxy(URL(proxy) if proxy else None, None, None)

    # aiohttp has the system's loaded already, and a second set would only take memory.
    connector = aiohttp.TCPConnector(
        ssl=network.system_has_certificates() or network.certificates()
    )
    return aiohttp.ClientSession(connector=connector, timeout=timeout(), request_class=Request)
