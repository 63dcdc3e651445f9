"""What every request passes: its Host, its Origin, and its token."""

import logging
import re

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import ValidationError

from ....templates.words import say
from .logins import Logins

log = logging.getLogger(__name__)

# Any port, since a tunnel may have its own. DNS rebinding needs a name of the attacker's.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "threadwarden",
    "X-Content-Type-Options": "nosniff",
}


def refuse(status: int, why: str, **facts: object) -> web.Response:
    body = {"ok": False, "message": say(f"board.{why}", **facts)}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return web.json_response(body, status=status, headers=headers)


def token_of(request: web.Request) -> str:
    """Never a cookie: those go to every port of a host, where an agent's server may listen."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _is_ours(request: web.Request, tunnel: str | None) -> bool:
    host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
    local = _LOOPBACK.fullmatch(host)
    if not (local or f"https://{host.removesuffix(':443')}" == tunnel):
        return False
    if origin is None:  # a browser leaves it out only when it reads
        site = request.headers.get("Sec-Fetch-Site", "none")
        return request.method in ("GET", "HEAD") and (
            site in ("none", "same-origin") or request.path == "/"
        )
    return origin == tunnel or bool(local and origin == f"http://{host}")


def guard(logins: Logins, tunnel: str | None, public: frozenset[Handler]) -> Middleware:
    """A route needs a browser's token unless its handler is listed as `public`."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_ours(request, tunnel):
            return refuse(403, "foreign")
        if request.match_info.handler not in public and not logins.admits(token_of(request)):
            return refuse(401, "no_login")
        try:
            return await handler(request)
        except ValidationError as error:
            first = error.errors()[0]
            what = ": ".join([*map(str, first["loc"]), first["msg"]])
            return refuse(400, "malformed", what=what)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception:
            log.exception("The board failed to answer a request")
            return refuse(500, "internal")

    return check
