"""Turns the rules' effects into outbox entries, for every chat."""

from collections.abc import Sequence
from dataclasses import replace

from ...adapters.chats import Chat
from ...adapters.messages import Card, Section
from ...adapters.store.outbox import Entry, Priority
from ...supervisor.model.commands import Command, Write
from ...supervisor.model.enums import Delivery
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Page, PageKind
from ...supervisor.model.step import Edit, Effect, Post, Receipt, Remind, Step
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine.engine import Engine, Listener
from .alarm import FullDiskAlarm
from .cards import Viewer, page_card, part_cards
from .outbox_worker import OutboxWorker

_URGENT = {*WAITS_ON_A_PERSON, PageKind.FAILED}


def viewer_of(chat: Chat) -> Viewer:
    return Viewer(chat.excerpts, chat.command_prefix, in_parts=True)


def receipt_card(watch: Watch, write: Write) -> Card:
    return Card((Section(say("replies.receipt", handle=watch.handle, write=write)),))


class Pager(Listener):
    def __init__(self, engine: Engine, chats: Sequence[Chat]) -> None:
        self._engine, self._store = engine, engine.store
        self.use(chats)
        engine.store.db.on_failure = FullDiskAlarm(lambda: self._chats).hear

    def use(self, chats: Sequence[Chat]) -> None:
        self._chats = tuple(chats)
        self.workers = {chat.name: OutboxWorker(chat, self._engine) for chat in chats}

    def key_for(self, command: Command) -> str:
        return self._store.buttons.key_for(command, self._engine.clock.now())

    def card(self, watch: Watch, page: Page, chat: Chat) -> Card:
        return page_card(watch, page, viewer_of(chat), self.key_for)

    def put(self, entry: Entry) -> None:
        self._store.outbox.put(entry)
        self._store.db.on_commit(self.workers[entry.channel].wake)

    def on_change(self, step: Step) -> None:
        for effect in step.effects:
            self._carry_out(step, effect)

    def _carry_out(self, step: Step, effect: Effect) -> None:
        watch = step.watch
        match effect:
            case Post(page):
                for chat in self._chats:
                    self._post(watch, page, chat)
            case Edit(page):
                for chat in self._chats:
                    self._store.outbox.revise_page(chat.name, page.id, self.card(watch, page, chat))
                    self._store.db.on_commit(self.workers[chat.name].wake)
            case Remind(page):
                text = say(
                    "pages.reminder",
                    watch=watch,
                    cause=page.cause,
                    waited=step.now - page.cause.since,
                )
                subject, card = (
                    f"reminder:{page.id}:{page.reminders}",
                    Card((Section(text, "title"),)),
                )
                for chat in self._chats:
                    self.put(
                        Entry(
                            chat.name,
                            subject,
                            "reminder",
                            Priority.PAGE,
                            card,
                            watch.handle,
                            page.id,
                        )
                    )
            case Receipt(write) if write.caller.channel in self.workers:
                if write.delivery is not Delivery.RESERVED or write.why:
                    self._receipt(watch, write)

    def put_copy(
        self, watch: Watch, page: Page, chat: Chat, request: str, reply_to: str | None
    ) -> None:
        subject, card = f"copy:{request}:{page.id}", self.card(watch, page, chat)
        self.put_parts(watch, page, chat, subject)
        entry = Entry(chat.name, subject, "copy", Priority.PAGE, card, watch.handle, page.id)
        self.put(replace(entry, reply_to=reply_to))

    def put_parts(self, watch: Watch, page: Page, chat: Chat, subject: str) -> None:
        """Call before the page, or a copy of it, is put under `subject`."""
        for number, card in enumerate(part_cards(watch, page, viewer_of(chat))):
            part = Entry(chat.name, f"{subject}:{number}", "reply", Priority.URGENT, card)
            self.put(replace(part, handle=watch.handle, silent=True))

    def _post(self, watch: Watch, page: Page, chat: Chat) -> None:
        self.put_parts(watch, page, chat, f"page:{page.id}")
        self.put(
            Entry(
                chat.name,
                f"page:{page.id}",
                "page",
                Priority.URGENT if page.cause.kind in _URGENT else Priority.PAGE,
                self.card(watch, page, chat),
                handle=watch.handle,
                page=page.id,
                shared=page.cause.shared,
                silent=page.cause.kind is PageKind.VERIFIED,
            )
        )

    def _receipt(self, watch: Watch, write: Write) -> None:
        self.put(
            Entry(
                write.caller.channel,
                f"receipt:{write.id}",
                "reply",
                Priority.REPLY,
                receipt_card(watch, write),
                handle=watch.handle,
                reply_to=write.caller.message,
                silent=True,
            )
        )
