"""The proxy and the certificates of every HTTP connection to the outside, WebSockets included."""

import ssl
import urllib.request
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx


def system_has_certificates() -> bool:
    """Some builds of Python, such as python.org's for macOS, find no system certificates."""
    return bool(ssl.get_default_verify_paths().cafile)


def certificates() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not system_has_certificates():
        import certifi

        context.load_verify_locations(certifi.where())
    return context


def proxy_for(url: str) -> str | None:
    """Chooses the proxy for all libraries, whose own rules differ and may read `.netrc`."""
    parts, proxies = urlsplit(url), urllib.request.getproxies()
    scheme = parts.scheme.replace("ws", "http")
    if not proxies or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    for proxy in filter(None, map(proxies.get, (scheme, "all"))):
        address = proxy if "://" in proxy else f"http://{proxy}"
        if address.startswith("http"):  # neither client speaks SOCKS
            return address
    return None


def httpx_client(url: str) -> "httpx.AsyncClient":
    """The client has no timeout, since its callers set one for the whole call."""
    import httpx

    return httpx.AsyncClient(
        verify=certificates(), proxy=proxy_for(url), trust_env=False, timeout=None
    )
