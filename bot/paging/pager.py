"""Puts pages, edits, reminders and receipts into each chat's outbox, and raises alarms."""

import asyncio
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from ...adapters.chats import Chat
from ...adapters.messages import Card, Section
from ...adapters.store.database import IN_MEMORY
from ...adapters.store.outbox import Entry, Kind, Priority, Row, Rows
from ...adapters.store.state import Store
from ...supervisor.model.commands import Caller, Command, Write
from ...supervisor.model.enums import Action, Delivery, Failure
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Cause, Page, PageKind, StallCause
from ...supervisor.model.step import Edit, Event, Note, Post, Receipt, Remind, Step
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine import full_disk
from ..engine.background import in_background
from ..engine.clock import Clock
from ..engine.engine import Engine, Listener
from . import digest_card, reminders
from .audience import Audience
from .cards import page_card, part_cards
from .outbox_worker import OutboxWorker
from .pacing import Budget
from .quoting import Viewer
from .summary_card import redrawn

ALARM_EVERY = 3600
ALARM_POLL = 0.1
_PRIORITIES = dict.fromkeys(WAITS_ON_A_PERSON, Priority.REQUEST) | {
    PageKind.FAILED: Priority.URGENT
}
# These lie with a model's provider, and so hit the threads of every host at once.
_OUTAGES = (
    *((PageKind.FAILED, each) for each in (Failure.SERVER, Failure.CONNECTION, Failure.RATE_LIMIT)),
    (PageKind.STALLED, StallCause.MODEL_UNREACHABLE),
)


def _shared(cause: Cause) -> str | None:
    return f"outage:{cause.kind}" if (cause.kind, cause.detail) in _OUTAGES else cause.shared


def viewer_of(chat: Chat) -> Viewer:
    return Viewer(chat.excerpts, chat.command_prefix, in_chat=True)


def receipt_card(watch: Watch, write: Write, local: bool = False) -> Card:
    return Card((Section(say("replies.receipt", handle=watch.handle, write=write, local=local)),))


async def send_alarm(chat: Chat, title: str, advice: str) -> None:
    """Pages through an outbox in memory, for when the stored one is damaged or cannot be written.

    Returns once the chat has the alarm, or has refused the bot for good.
    """
    store, card = Store(IN_MEMORY), Card((Section(title, "title"), Section(advice)))
    with closing(store.db):
        store.outbox.put(Entry(chat.name, "alarm", Kind.PAGE, Priority.URGENT, card))
        worker = OutboxWorker(chat, store, Clock(), lambda: True, lambda _: chat.operators)
        async with in_background([worker.run]):
            while store.outbox.work(chat.name) and not (worker.problem and worker.problem.fatal):
                await asyncio.sleep(ALARM_POLL)


class Pager(Listener):
    def __init__(self, engine: Engine, chats: Sequence[Chat]) -> None:
        self._engine, self._store = engine, engine.store
        self._no_alarm_until: dict[str, float] = {}  # by chat
        self._alarms: set[asyncio.Task[None]] = set()
        self._budget = Budget()
        self.use(chats)
        engine.store.db.on_failure = self._on_failure

    def use(self, chats: Sequence[Chat]) -> None:
        clock, held = self._engine.clock, self._engine.lease.held
        self.chats, self.audience = tuple(chats), Audience(self._engine, chats)
        self.workers = {
            chat.name: OutboxWorker(
                chat, self._store, clock, held, partial(self._paged, chat), self._sum, self._budget
            )
            for chat in chats
        }

    def _sum(self, digest: Row) -> Card:
        with self._store.db.transaction():
            return digest_card.digest_card(self._engine, digest.id, self.key_for)

    def _paged(self, chat: Chat, rows: Rows) -> Collection[str]:
        """The people whom these rows are for."""
        if rows[0].kind is Kind.REMINDER:
            watches = [watch for watch, _ in reminders.waiting(self._engine, self.audience, chat)]
        elif rows[0].kind is Kind.DIGEST and self.audience.divided:
            watches = [w for w, _ in digest_card.open_pages(self._engine, rows[0].id)] or [None]
        else:
            watches = [self._engine.watches.get(row.handle or "") for row in rows]
        found = (self.audience.operators(chat, w) if w else chat.operators for w in watches)
        return frozenset[str]().union(*found)

    def key_for(self, command: Command) -> str:
        return self._store.buttons.key_for(command, self._engine.clock.now())

    def card(self, watch: Watch, page: Page, chat: Chat) -> Card:
        return page_card(watch, page, viewer_of(chat), self.key_for, self._engine.policy.timezone)

    def put(self, entry: Entry) -> None:
        self._store.outbox.put(entry)
        self._store.db.on_commit(self.workers[entry.channel].wake)

    def revise(self, chat: Chat, page_id: str, card: Card) -> None:
        self._store.outbox.revise_page(chat.name, page_id, card)
        self._store.db.on_commit(self.workers[chat.name].wake)

    def on_change(self, step: Step) -> None:
        watch = step.watch
        for effect in step.effects:
            match effect:
                case Post(page, escalated):
                    chats = self.audience.latest_chats if escalated else self.audience.chats
                    for chat in chats(watch, page):
                        self.put_page(watch, page, chat)
                case Edit(page):
                    self._redraw(watch, page)
                case Remind(page):
                    self._remind(watch, page, step.now)
                case Note(Event.PROMOTED) if watch.task and watch.task.asked_by:
                    self._tell_of_promotion(watch, watch.task.asked_by)
                case Receipt(write) if worker := self.workers.get(write.caller.channel):
                    if write.delivery is not Delivery.RESERVED or write.why:
                        self._put_receipt(watch, write, worker.chat)

    def _tell_of_promotion(self, watch: Watch, caller: Caller) -> None:
        """After a press, the page's own edit tells of it."""
        if caller.channel in self.workers and not self._store.outbox.shows_a_page(
            caller.channel, caller.message
        ):
            card, subject = (
                Card((Section(say("queue.promoted", task=watch.task)),)),
                f"promoted:{watch.handle}",
            )
            entry = Entry(caller.channel, subject, Kind.REPLY, Priority.REPLY, card, watch.handle)
            self.put(replace(entry, reply_to=caller.message, silent=True))

    def _redraw(self, watch: Watch, page: Page) -> None:
        """Also in a chat that the thread has since left, so that no dead button stays there."""
        names = {row.channel for row in self._store.outbox.of_page(page.id)}
        names.update(chat.name for chat in self.audience.chats(watch))
        for chat in (chat for chat in self.chats if chat.name in names):
            reminders.note_closed(self._engine, chat, page)
            if edit := reminders.settled(self._engine, chat, page):
                self.put(edit)
            self.revise(chat, page.id, self.card(watch, page, chat))
            for row in self._store.outbox.summaries_of(chat.name, page.id):
                card = redrawn(row.card, watch, page, viewer_of(chat), self.key_for)
                self.put(replace(row, card=card))

    def copy_of(self, watch: Watch, page: Page, chat: Chat, occasion: str) -> Entry:
        subject, card = f"copy:{occasion}:{page.id}", self.card(watch, page, chat)
        return Entry(chat.name, subject, Kind.COPY, Priority.PAGE, card, watch.handle, page.id)

    def put_copy(
        self,
        watch: Watch,
        page: Page,
        chat: Chat,
        request: str,
        reply_to: str | None,
        folded: bool = False,
    ) -> None:
        copy = self.copy_of(watch, page, chat, request)
        self._put_parts(watch, page, chat, copy.subject)
        self.put(replace(copy, reply_to=reply_to, shared=f"copy:{request}" if folded else None))

    def put_page(self, watch: Watch, page: Page, chat: Chat) -> None:
        card, cause = self.card(watch, page, chat), page.cause
        subject = f"page:{page.id}" + (f".{page.repeats}" if page.repeats else "")
        priority = _PRIORITIES.get(cause.kind, Priority.PAGE)
        entry = Entry(chat.name, subject, Kind.PAGE, priority, card, watch.handle, page.id)
        self._put_parts(watch, page, chat, subject)
        shared, silent = None if page.repeats else _shared(cause), cause.kind is PageKind.VERIFIED
        old = page.maybe_repeat or self._reported_again(watch, page.posted_at or 0)
        entry = replace(entry, shared=shared, silent=silent, repeat=old and not page.repeats)
        self.put(entry)
        self.workers[chat.name].expect(entry)
        if not silent:
            reminders.note_rung(self._engine, chat)

    def _reported_again(self, watch: Watch, at: float) -> bool:
        """A node tells a restored gateway again of what the replaced state may have sent."""
        engine = self._engine
        catching_up = watch.remote and engine.clock.now() <= engine.unsure_until(watch.link)
        return bool(catching_up) or at < engine.restored_at

    def _put_parts(self, watch: Watch, page: Page, chat: Chat, subject: str) -> None:
        """A long plan's first parts go ahead of its page. `Entry.part_of` reads their subjects."""
        for number, card in enumerate(part_cards(watch, page, viewer_of(chat))):
            part = Entry(chat.name, f"{subject}:{number}", Kind.REPLY, Priority.REQUEST, card)
            self.put(replace(part, handle=watch.handle, silent=True))

    def _remind(self, watch: Watch, page: Page, now: float) -> None:
        for chat in self.audience.chats(watch, page):
            due, audience = (watch, page), self.audience
            if entry := reminders.reminder(self._engine, audience, chat, due, self.key_for, now):
                self.put(entry)

    def _put_receipt(self, watch: Watch, write: Write, chat: Chat) -> None:
        subject, outbox = f"receipt:{write.id}", self._store.outbox
        pressed = outbox.shows_a_page(chat.name, write.caller.message)
        # The page's own edit tells of a press. A steer leaves its page open, and so shows nothing.
        shown = pressed and write.action is not Action.STEER and not write.why
        if shown and not outbox.find(chat.name, subject):
            return
        card = receipt_card(watch, write)
        entry = Entry(chat.name, subject, Kind.REPLY, Priority.REPLY, card, watch.handle)
        again = self._reported_again(watch, write.at)
        self.put(replace(entry, reply_to=write.caller.message, silent=True, repeat=again))

    # ---- when the disk is full ----

    def _on_failure(self, error: BaseException) -> None:
        now = time.monotonic()
        for chat in self.chats if full_disk.is_the_cause(error) else ():
            if now >= self._no_alarm_until.get(chat.name, 0):
                self._no_alarm_until[chat.name] = now + ALARM_EVERY
                alarm = send_alarm(chat, say("full_disk.title"), say("full_disk.advice"))
                self._alarms.add(task := asyncio.create_task(alarm))
                task.add_done_callback(self._alarms.discard)
