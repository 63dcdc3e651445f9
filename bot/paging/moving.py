"""What becomes of pages when a chat is taken away or pointed elsewhere, or its place moves."""

import logging
import sqlite3
from collections.abc import Mapping
from dataclasses import replace

from ...adapters.chats import Chat
from ...adapters.messages import Card, Section
from ...adapters.store.outbox import Entry, Priority, Row
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Page
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine.engine import Engine
from .pager import Pager

log = logging.getLogger(__name__)

Places = Mapping[str, str]  # by chat: where in it the pages go

_KEPT = "chat_places"


def follow(engine: Engine, pager: Pager, places: Places) -> None:
    """Call while no courier runs, or when a chat has taken a detour."""
    db, chats = engine.store.db, [worker.chat for worker in pager.workers.values()]
    now = {
        c.name: {"place": places.get(c.name), "excerpts": c.excerpts}
        | ({"detour": c.detour} if c.detour else {})
        for c in chats
    }
    before = db.get(_KEPT)
    if before == now or not chats:
        return
    try:
        with db.transaction():
            db.set(_KEPT, now)
            _Move(engine, pager).carry_out(chats, before or now, now)
    except sqlite3.Error as error:  # the couriers must start all the same
        log.error("Could not move the pages (%s); the next start tries again", error)


class _Move:
    def __init__(self, engine: Engine, pager: Pager) -> None:
        self._engine, self._pager, self._outbox = engine, pager, engine.store.outbox
        self._standing = {
            page.id: (watch, page)
            for watch in engine.watches.values()
            for page in watch.pages.values()
            if page.seen_at is not None
        }

    def carry_out(self, chats: list[Chat], before: dict[str, dict], now: dict[str, dict]) -> None:
        gone = before.keys() - now.keys()
        stranded = [row for name in sorted(gone) for row in self._leave(name)]
        for chat in chats:
            was = before.get(chat.name, now[chat.name])
            detoured = was.get("detour", "") != chat.detour
            moved = detoured or was["place"] != now[chat.name]["place"]
            if detoured and chat.detour:
                card = Card((Section(say("delivery.detour")),))
                subject = f"detour:{self._engine.clock.now()}"
                self._pager.put(
                    Entry(chat.name, subject, "reply", Priority.PAGE, card, silent=True)
                )
            if was["excerpts"] and not chat.excerpts:
                for row in self._outbox.waiting(chat.name):
                    self._put(row, chat)
            if was["excerpts"] != chat.excerpts and not moved:
                self._redraw(chat)
            for row in stranded:
                if not self._outbox.holds(chat.name, row.subject):
                    self._put(row, chat)
            if gone or moved:
                for watch, page in self._standing.values():
                    self._show_again(watch, page, chat, moved)

    def _leave(self, chat: str) -> list[Row]:
        """Returns the pages and summaries that it never got. Its replies and commands lapse."""
        inbox, rows = self._engine.store.inbox, self._outbox.waiting(chat)
        while message := inbox.oldest(chat):
            inbox.done(chat, message)
        self._outbox.drop(rows)
        return [row for row in rows if row.must_arrive and row.kind != "copy"]

    def _put(self, row: Row, chat: Chat) -> None:
        """With no more of the agent's words than this chat takes."""
        card = row.card
        if row.kind in ("page", "copy") and row.page in self._standing:
            card = self._pager.card(*self._standing[row.page], chat)
        elif not chat.excerpts:
            card = _unquoted(card)
        self._pager.put(replace(row, channel=chat.name, card=card))

    def _redraw(self, chat: Chat) -> None:
        for watch, page in self._standing.values():
            if not page.outcome:
                self._outbox.revise_page(chat.name, page.id, self._pager.card(watch, page, chat))

    def _show_again(self, watch: Watch, page: Page, chat: Chat, moved: bool) -> None:
        """Without sound, since it has paged. Its buttons in the old place work no longer."""
        copies = [row for row in self._outbox.of_page(page.id) if row.channel == chat.name]
        reachable = any(row.ref is None or not moved for row in copies)
        if page.cause.kind in WAITS_ON_A_PERSON and not (page.outcome or reachable):
            subject = f"copy:moved:{self._engine.clock.now()}:{page.id}"
            card = self._pager.card(watch, page, chat)
            entry = Entry(chat.name, subject, "copy", Priority.PAGE, card, watch.handle, page.id)
            self._pager.put(replace(entry, silent=True))


def _unquoted(card: Card) -> Card:
    return replace(card, sections=tuple(s for s in card.sections if s.style != "quote"))
