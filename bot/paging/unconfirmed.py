"""Pages whose sending had no clear result, once the one repeat is spent or a copy turns up."""

import secrets
from collections.abc import Sequence

from ...adapters.chats import Chat, NotSent, Unsendable
from ...adapters.messages import Card, Outgoing, Section
from ...adapters.store.outbox import Entry, Priority, Row
from ...templates.words import say
from ..engine.engine import Engine

FIRST_PAUSE = 15  # lets the trouble pass
LONGEST_PAUSE = 3600  # a chat that keeps failing may still post every try
MOST_NAMED = 100


class Doubts:
    """A page that broke off twice is not posted again. A short notice is, until the chat confirms
    one, and that one is edited into the page: an edit can be tried for ever without doubling.
    """

    def __init__(self, chat: Chat, engine: Engine) -> None:
        self._chat, self._clock, self._store = chat, engine.clock, engine.store
        self._outbox = engine.store.outbox
        self._pause, self._since = FIRST_PAUSE, self._clock.now()

    def add(self, rows: Sequence[Row]) -> None:
        if not any(row.state == "doubted" for row in self._outbox.waiting(self._chat.name)):
            self._since = self._clock.now()
        self._outbox.doubted(rows)

    @property
    def due(self) -> bool:
        return abs(self._clock.now() - self._since) >= self._pause

    def take_over(self) -> None:
        """A stored state may owe a notice by handles alone."""
        db, key = self._store.db, f"doubts:{self._chat.name}"
        if handles := db.get(key):
            with db.transaction():
                card = self._notice(handles)
                self._outbox.put(Entry(self._chat.name, key, "reply", Priority.PAGE, card))
                db.forget(key)

    def _notice(self, handles: Sequence[str]) -> Card:
        text = say(
            "delivery.doubts", handles=handles[:MOST_NAMED], prefix=self._chat.command_prefix
        )
        return Card((Section(text),))

    async def tell(self, rows: Sequence[Row]) -> str | None:
        """Returns the notice's reference, or None if the chat will not take it."""
        card = self._notice([*dict.fromkeys(row.handle for row in rows if row.handle)])
        silent = all(row.silent or row.card.closed for row in rows)
        message = Outgoing(f"doubts-{secrets.token_hex(8)}", card, silent=silent, is_page=True)
        before = self._pause, self._since
        self._pause, self._since = min(4 * self._pause, LONGEST_PAUSE), self._clock.now()
        try:
            ref = await self._chat.post(message)
        except NotSent:
            self._pause, self._since = before
            raise
        except Unsendable:
            return None
        self._pause, self._since = FIRST_PAUSE, 0
        return ref

    def adopt(self, ref: str, keys: Sequence[str], seen_at: float) -> None:
        """A message that we have no record of bears these buttons: it is a try that did arrive."""
        commands = map(self._store.buttons.command, keys)
        pages = dict.fromkeys(command.page for command in commands if command and command.page)
        rows = [row for page in pages if (row := self._tried(page))]
        if not rows or self._outbox.at_ref(self._chat.name, ref):
            return
        with self._store.db.transaction():
            if (row := rows[0]).state in ("sending", "doubted"):
                # This try may hold fewer pages than the latest; the edit adds the others.
                self._outbox.join(self._outbox.batch(row), ref, row.batch or 0, seen_at)
            else:
                self._outbox.also_at(rows, ref, seen_at)

    def _tried(self, page: str) -> Row | None:
        rows = (row for row in self._outbox.of_page(page) if row.channel == self._chat.name)
        return next((row for row in rows if row.repeat or row.state == "sending"), None)
