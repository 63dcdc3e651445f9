"""Who may use the board, and the checks of every request's Host, Origin and token."""

import hmac
import logging
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import ValidationError

from ....templates.words import say
from ...engine.engine import Engine
from ..loopback import HOST_HEADER, bearer, digest

LINK_LASTS = 300
LOGIN_LASTS = 14 * 86400
MOST_LOGINS = 50  # of each; the oldest goes first
_SCRAPER = "metrics_token_hash"

log = logging.getLogger(__name__)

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


class Logins:
    """Holds only the hashes of tokens. A browser's token ends with this process: while the bot
    is down, an agent could listen on its port and be sent the token by an open page.
    """

    def __init__(self, engine: Engine) -> None:
        self._clock, self._db = engine.clock, engine.store.db
        self._links: dict[str, float] = {}  # hashes, each with its expiry
        self._browsers: dict[str, float] = {}

    def expect_link(self, hashed: str) -> None:
        self._keep(self._links, hashed, LINK_LASTS)

    def redeem(self, code: str) -> str | None:
        """Exchanges a link's code for a browser's token, once."""
        if self._links.pop(digest(code), 0) <= self._clock.now():
            return None
        token = secrets.token_urlsafe(32)
        self._keep(self._browsers, digest(token), LOGIN_LASTS)
        return token

    def _keep(self, held: dict[str, float], hashed: str, seconds: float) -> None:
        held[hashed] = self._clock.now() + seconds
        if len(held) > MOST_LOGINS:
            del held[next(iter(held))]

    def admits(self, token: str) -> bool:
        return self._browsers.get(digest(token), 0) > self._clock.now()

    def sign_out(self, token: str) -> None:
        self._browsers.pop(digest(token), None)

    def sign_all_out(self) -> int:
        total = len(self._browsers)
        self._links.clear()
        self._browsers.clear()
        return total

    def expect_scraper(self, hashed: str) -> None:
        self._db.set(_SCRAPER, hashed)

    def admits_scraper(self, token: str) -> bool:
        return hmac.compare_digest(self._db.get(_SCRAPER) or "", digest(token))


def refuse(status: int, why: str, **facts: object) -> web.Response:
    body = {"ok": False, "message": say(f"board.{why}", **facts)}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return web.json_response(body, status=status, headers=headers)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _is_ours(request: web.Request, tunnel: str | None) -> bool:
    host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
    local = HOST_HEADER.fullmatch(host)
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
        if request.match_info.handler not in public and not logins.admits(bearer(request.headers)):
            return refuse(401, "no_login")
        try:
            return await handler(request)
        except ValidationError as error:
            first = error.errors()[0]
            what = ": ".join([*map(str, first["loc"]), first["msg"]])
            return refuse(400, "malformed", what=what)
        except web.HTTPRequestEntityTooLarge:
            return refuse(413, "too_large")
        except (web.HTTPException, ConnectionError):
            raise
        except Exception:
            log.exception("The board failed to answer a request")
            return refuse(500, "internal")

    return check
