"""The HTTP client that every chat is called through."""

import ssl
import urllib.request
from urllib.parse import urlsplit

import aiohttp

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


def session_for(url: str) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(ssl=_trust())
    return aiohttp.ClientSession(connector=connector, timeout=timeout(), proxy=_proxy_for(url))


def _trust() -> ssl.SSLContext | bool:
    """The system's certificates; but some Pythons, such as python.org's for macOS, see none."""
    system = ssl.get_default_verify_paths()
    if system.cafile:
        return True
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _proxy_for(url: str) -> str | None:
    """aiohttp's `trust_env` would also read `.netrc`, and on every request."""
    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.hostname or ""):
        return None
    proxies = urllib.request.getproxies()
    for proxy in filter(None, map(proxies.get, (parts.scheme, "all"))):
        address = proxy if "://" in proxy else f"http://{proxy}"
        if address.startswith("http"):  # aiohttp speaks no SOCKS
            return address
    return None
