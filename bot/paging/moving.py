"""Moves pages along when a chat is removed or reconfigured, or its own channel moves."""

import logging
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from ...adapters.chats import Chat
from ...adapters.messages import Card, Section
from ...adapters.store.digests import Digests
from ...adapters.store.outbox import Entry, Kind, Priority, Row
from ...supervisor.model.pages import NEEDS_A_PERSON, WAITS_ON_A_PERSON, Page
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine.engine import Engine
from .pager import Pager

log = logging.getLogger(__name__)

Places = Mapping[str, str]  # by chat: where in it the pages go


@dataclass
class _Destination:
    place: str | None
    excerpts: bool
    detour: str = ""


_KEY, _STORED = "chat_places", TypeAdapter(dict[str, _Destination])


def follow(engine: Engine, pager: Pager, places: Places) -> None:
    """Call this while no outbox worker runs, or when a chat has taken a detour."""
    db = engine.store.db
    now = {c.name: _Destination(places.get(c.name), c.excerpts, c.detour) for c in pager.chats}
    before = _STORED.validate_python(db.get(_KEY) or {})
    if before == now or not now:
        return follow_rules(engine, pager)
    try:
        with db.transaction():
            db.set(_KEY, _STORED.dump_python(now, exclude_defaults=True))
            _Move(engine, pager).carry_out(before, now)
    except sqlite3.Error as error:  # the outbox workers must start all the same
        log.error("Could not move the pages (%s); the next start tries again", error)


def follow_rules(engine: Engine, pager: Pager) -> None:
    """Posts the open pages of threads that a changed watch rule has given to other chats."""
    try:
        with engine.store.db.transaction():
            _Move(engine, pager).hand_over()
    except sqlite3.Error as error:
        log.error("Could not move the pages (%s); the next start tries again", error)


class _Move:
    def __init__(self, engine: Engine, pager: Pager) -> None:
        self._engine, self._pager, self._outbox = engine, pager, engine.store.outbox

    def _open(self) -> Iterator[tuple[Watch, Page]]:
        for watch in self._engine.watches.values():
            yield from ((watch, page) for page in watch.open_pages if page.seen_at is not None)

    def carry_out(self, before: dict[str, _Destination], now: dict[str, _Destination]) -> None:
        removed = before.keys() - now.keys()
        stranded = [row for name in sorted(removed) for row in self._leave(name)]
        for chat in self._pager.chats:
            was = before.get(chat.name, now[chat.name])
            moved = (was.place, was.detour) != (now[chat.name].place, chat.detour)
            if chat.detour and chat.detour != was.detour:
                subject = f"detour:{self._engine.clock.now()}"
                card = Card((Section(say("delivery.detour")),))
                entry = Entry(chat.name, subject, Kind.REPLY, Priority.PAGE, card, silent=True)
                self._pager.put(entry)
            if was.excerpts and not chat.excerpts:
                for row in self._outbox.waiting(chat.name):
                    self._put(row, chat)
            if was.excerpts != chat.excerpts and not moved:
                for watch, page in self._open():
                    self._pager.revise(chat, page.id, self._pager.card(watch, page, chat))
            for row in stranded:
                if self._is_for(row, chat) and not self._outbox.find(chat.name, row.subject):
                    self._put(row, chat, before[row.channel].excerpts)
            if removed or moved:
                self._show_again(chat, moved)
        self.hand_over()

    def hand_over(self) -> None:
        for watch, page in self._open():
            chats = self._pager.audience.chats(watch, page)
            shown_in = {row.channel for row in self._outbox.of_page(page.id)}
            owed = shown_in and page.cause.kind in NEEDS_A_PERSON
            if owed and shown_in.isdisjoint(chat.name for chat in chats):
                for chat in chats:
                    self._pager.put_page(watch, page, chat)

    def _is_for(self, row: Row, chat: Chat) -> bool:
        if watch := self._engine.watches.get(row.handle or ""):
            return chat in self._pager.audience.chats(watch)
        return chat.main is None and ":" not in row.channel  # a summary is of one chat's threads

    def _leave(self, chat: str) -> list[Row]:
        """Drops a chat's commands and queue. Returns the pages and summaries that it never got."""
        Digests(self._engine.store.db).undo_unsent(chat)
        inbox, rows = self._engine.store.inbox, self._outbox.waiting(chat)
        for message in inbox.waiting(chat):
            inbox.done(chat, message)
        self._outbox.drop_waiting(chat)
        return [row for row in rows if row.must_arrive and row.kind is not Kind.COPY]

    def _put(self, row: Row, chat: Chat, had_excerpts: bool = True) -> None:
        """Queues the row for this chat, with the agent's words only if the chat takes excerpts."""
        card, watch = row.card, self._engine.watches.get(row.handle or "")
        page = watch and row.kind in (Kind.PAGE, Kind.COPY) and watch.page(row.page)
        if watch and page and page.seen_at is not None:
            card = self._pager.card(watch, page, chat)
        elif had_excerpts and not chat.excerpts:
            card = self._without_excerpts(row, chat)
        self._pager.put(replace(row, channel=chat.name, card=card))

    def _without_excerpts(self, row: Row, chat: Chat) -> Card:
        """A thread's name may hold its task, so dropping the quotations would not be enough."""
        if row.kind is Kind.PAGE and row.handle is None:  # it is about a machine
            return row.card
        if row.kind in (Kind.PAGE, Kind.COPY):
            text = say("delivery.withheld_page", handle=row.handle, prefix=chat.command_prefix)
        else:
            text = say("delivery.withheld", prefix=chat.command_prefix)
        return Card((Section(text),), closed=row.card.closed)

    def _show_again(self, chat: Chat, moved: bool) -> None:
        """Silently posts the open requests whose buttons are out of reach in this chat."""
        for watch, page in self._open():
            if chat not in self._pager.audience.chats(watch, page):
                continue
            copies = self._outbox.of_page(page.id, chat.name)
            reachable = any(not moved or not (row.ref or row.state == "listed") for row in copies)
            if page.cause.kind in WAITS_ON_A_PERSON and not reachable:
                copy = self._pager.copy_of(watch, page, chat, f"moved:{self._engine.clock.now()}")
                self._pager.put(replace(copy, silent=True))
