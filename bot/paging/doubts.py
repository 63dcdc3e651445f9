"""Owns up to pages that broke off twice. They are not sent again, so this says where to look."""

import secrets
from collections.abc import Sequence

from ...adapters.chats import Chat, NotSent
from ...adapters.messages import Card, Outgoing, Section
from ...adapters.store.outbox import Row
from ...templates.words import say
from ..engine import Engine

FIRST_PAUSE = 60  # lets the trouble pass, and gathers what else it hits
LONGEST_PAUSE = 3600  # a link that keeps breaking off may still post every try
MOST_NAMED = 100


class Doubts:
    def __init__(self, chat: Chat, engine: Engine) -> None:
        self._chat, self._clock, self._db = chat, engine.clock, engine.store.db
        self._key = f"doubts:{chat.name}"
        self.handles: list[str] = self._db.get(self._key) or []
        self._pause, self._since = FIRST_PAUSE, self._clock.now()

    def add(self, rows: Sequence[Row]) -> None:
        """Call within the transaction that gives them up."""
        if handles := [row.handle for row in rows if row.kind == "page" and row.handle]:
            self._since = self._since if self.handles else self._clock.now()
            self._keep([*dict.fromkeys([*self.handles, *handles])])

    def _keep(self, handles: list[str]) -> None:
        with self._db.transaction():
            self._db.set(self._key, handles)
            self._db.on_commit(lambda: setattr(self, "handles", handles))

    @property
    def due(self) -> bool:
        return bool(self.handles) and abs(self._clock.now() - self._since) >= self._pause

    async def tell(self) -> None:
        """They stay until the chat has confirmed this message."""
        named, pause = self.handles[:MOST_NAMED], self._pause
        text = say("pages.doubts", handles=named, prefix=self._chat.command_prefix)
        message = Outgoing(f"doubts-{secrets.token_hex(8)}", Card((Section(text),)), is_page=True)
        self._pause, self._since = min(2 * pause, LONGEST_PAUSE), self._clock.now()
        try:
            await self._chat.post(message)
        except NotSent:
            self._pause = pause
            raise
        self._pause = FIRST_PAUSE
        self._keep(self.handles[len(named) :])
