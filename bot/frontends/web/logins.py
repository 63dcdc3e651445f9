"""Who may use the board. Only hashes are held, and those of browsers only in memory.

While the bot is down, an agent could listen on its port and be sent a token by an open page.
So no browser's token outlives the process that issued it.
"""

import hmac
import secrets

from ...cli.board import digest
from ...engine.engine import Engine

LINK_LASTS = 300
LOGIN_LASTS = 14 * 86400
MOST = 50  # of each; the oldest goes first
_SCRAPER = "metrics_token_hash"


class Logins:
    def __init__(self, engine: Engine) -> None:
        self._clock, self._db = engine.clock, engine.store.db
        self._links: dict[str, float] = {}  # hashes, each with its expiry
        self._browsers: dict[str, float] = {}

    def expect_link(self, hashed: str) -> None:
        self._keep(self._links, hashed, LINK_LASTS)

    def redeem(self, code: str) -> str | None:
        """A browser's token, for a link's code."""
        if self._links.pop(digest(code), 0) <= self._clock.now():
            return None
        token = secrets.token_urlsafe(32)
        self._keep(self._browsers, digest(token), LOGIN_LASTS)
        return token

    def _keep(self, held: dict[str, float], hashed: str, seconds: float) -> None:
        held[hashed] = self._clock.now() + seconds
        if len(held) > MOST:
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
