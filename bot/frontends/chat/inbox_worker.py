"""One chat's commands: checked, stored, then carried out in order."""

import asyncio
import hashlib
import logging
import sqlite3
import time
from dataclasses import replace

from ....adapters.chats import Chat, NotSent
from ....adapters.messages import Card, Incoming, Section
from ....adapters.store.outbox import Entry, Priority
from ....adapters.store.restoring import RESTORED_AT
from ....adapters.waiting import Backoff
from ....supervisor.model.commands import Caller, Command, Verb
from ....supervisor.model.enums import ErrorCode, Refusal
from ....supervisor.model.verbs import Effect
from ....templates.untrusted import label, storable
from ....templates.words import say
from ...commands import dispatch
from ...commands.context import Bot, Origin, Reply, said
from . import meaning, missed, parts

log = logging.getLogger(__name__)

WRITE_LAPSES = 300
SCOLD_EVERY = 600  # so that a stranger cannot spend the chat's rate limit
RETRY = 2
MOST_ASIDE = 8


class InboxWorker:
    def __init__(self, bot: Bot, chat: Chat) -> None:
        self._bot, self._chat, self._store = bot, chat, bot.engine.store
        self._wake = asyncio.Event()
        self._connected = asyncio.Event()
        self._aside: set[asyncio.Task[None]] = set()
        self.idle = asyncio.Event()
        self._restored_at: float = self._store.db.get(RESTORED_AT) or 0

    def accept(self, message: Incoming) -> str | None:
        chat, now = self._chat, self._bot.engine.clock.now()
        operator = message.user in chat.operators
        barred = (message.unsafe or not operator) and (message.addressed or message.reply_to)
        # Read again from the history, it must not count for someone who is an operator by then.
        if barred and not self._store.inbox.note(chat.name, message, now) and message.missed:
            return None
        if not (message.button is not None or self._is_for_us(message, operator)):
            return None
        if message.unsafe:
            return self._turn_away(
                message, message.unsafe, say("refusals.unsafe", kind=message.unsafe)
            )
        if not operator:
            text = say("refusals.not_operator", user=message.user, channel=chat.name)
            return self._turn_away(message, "not_operator", text)
        # A lone surrogate could not be stored, and would be delivered again for ever.
        text, name = storable(message.text), storable(message.name)
        message = replace(message, text=text, name=name, typed_at=min(message.typed_at, now))
        if self._store.inbox.add(chat.name, message, now):
            self.idle.clear()
            self._wake.set()
        return None

    def _is_for_us(self, message: Incoming, operator: bool) -> bool:
        commanding = meaning.verb_of(message) is not None
        if message.unsafe or not operator:
            return commanding and (message.addressed or bool(message.reply_to))
        if message.addressed or meaning.replied_rows(self._bot, self._chat.name, message):
            return True
        waiting = self._store.inbox.waiting(self._chat.name)
        if any(parts.continues(message, earlier) for earlier in waiting):
            return True
        # It may be for a page that is just being recorded, or for another installation's.
        posting = self._bot.pager.workers[self._chat.name].posting.locked()
        return bool(message.reply_to) and message.to_bot and (commanding or posting)

    def _turn_away(self, message: Incoming, why: str, text: str) -> str | None:
        name, now = self._chat.name, self._bot.engine.clock.now()
        with self._store.db.transaction():
            facts: dict[str, object] = {"user": message.user, "channel": name, "why": why}
            self._store.journal.add(now, None, "ignored", facts)
            if message.button is not None or message.ref is None:
                return text
            subject = f"{why}:{message.user}:{int(now // SCOLD_EVERY)}"
            self._reply(subject, Card((Section(text),)), message)
        return None

    def _reply(self, subject: str, card: Card, to: Incoming, handle: str | None = None) -> None:
        entry = Entry(
            self._chat.name, subject, "reply", Priority.REPLY, card, handle, reply_to=to.ref
        )
        self._bot.pager.put(entry)

    def on_connected(self) -> None:
        if self._chat.drops_messages:
            self._connected.set()

    async def catch_up(self) -> None:
        backoff = Backoff(longest=30)
        while await self._connected.wait():
            self._connected.clear()
            try:
                await missed.catch_up(self._bot.engine, self._chat, self.accept)
                backoff.reset()
            except (NotSent, sqlite3.Error):
                self._connected.set()
                await asyncio.sleep(backoff.next())

    async def run(self) -> None:
        try:
            await self._take_in_turn()
        finally:
            for task in self._aside:
                task.cancel()

    async def _take_in_turn(self) -> None:
        while True:
            self._wake.clear()
            try:
                while message := self._store.inbox.oldest(self._chat.name):
                    await self._handle(await self._all_parts(message))
            except Exception:
                log.exception(
                    "%s: could not record a command's result; trying again", self._chat.name
                )
                await asyncio.sleep(RETRY)
                continue
            self.idle.set()
            await self._wake.wait()

    async def _all_parts(self, first: Incoming) -> list[Incoming]:
        """Only a long message waits, and what came after it waits behind it."""
        found, until = [first], time.monotonic() + parts.WAIT
        while first.ref and parts.may_go_on(found[-1]) and time.monotonic() < until:
            await asyncio.sleep(0.1)
            more = parts.of(first, self._store.inbox.waiting(self._chat.name))
            if len(more) > len(found):
                found, until = more, time.monotonic() + parts.WAIT
        return found

    async def _handle(self, pieces: list[Incoming]) -> None:
        chat, message = self._chat, parts.joined(pieces)

        def consume() -> None:
            for piece in pieces:
                self._store.inbox.done(chat.name, piece)

        await self._place(message)
        origin = Origin(
            Caller(chat.name, message.user, label(message.name), message.ref),
            message.typed_at,
            chat,
            message.id,
            consume=consume,
            waits=False,
        )
        # The list may have changed since the command was stored.
        reply = await self._answer(message, origin) if message.user in chat.operators else Reply({})
        with self._store.db.transaction():
            if reply.card:
                self._reply(f"reply:{message.id}", reply.card, message, reply.handle)
            origin.consume()

    async def _place(self, message: Incoming) -> None:
        """Makes sure that what it presses or replies to is on record, if it is a page of ours."""
        chat, worker = self._chat, self._bot.pager.workers[self._chat.name]
        ref = message.reply_to if message.button is None else message.ref
        if ref and not self._store.outbox.at_ref(chat.name, ref):
            keys = message.keys or (await chat.keys_at(ref) if message.to_bot else ())
            async with worker.posting:  # a quick answer can overtake our record of its page
                worker.adopt(ref, keys, message.typed_at)
        elif (verb := meaning.verb_of(message)) and verb.decides_a_page:
            async with worker.posting:
                pass

    async def _answer(self, message: Incoming, origin: Origin) -> Reply:
        if message.typed_at < self._restored_at:
            return said(say("operating.before_restore"))
        if message.attached:  # its caption alone could mean something else
            return said(say("refusals.only_text"))
        if message.hides_more and parts.may_go_on(message):
            return said(say("refusals.maybe_cut"))
        try:
            if message.button is not None:
                command, source = meaning.pressed(self._bot, message.button), message.button
            else:
                (command, origin), source = meaning.typed(self._bot, message, origin), message.id
        except Refusal as refusal:
            return dispatch.refusal_reply(refusal, origin)
        if command.verb is Verb.SESSIONS:
            return self._set_aside(command, origin, message)
        age = self._bot.engine.clock.now() - message.typed_at
        lapses = message.missed or command.verb.spec.effect is Effect.WRITES
        if message.button is None and age > WRITE_LAPSES and lapses:
            refusal = Refusal(ErrorCode.NOT_WARRANTED, "too_old", age=age)
            watch = self._bot.engine.watches.get((command.thread or "").lower())
            return dispatch.refused(self._bot, refusal, origin, command, watch)
        key = f"{self._chat.name}-{hashlib.sha256(source.encode()).hexdigest()[:12]}"
        return await dispatch.execute(self._bot, replace(command, key=command.key or key), origin)

    def _set_aside(self, command: Command, origin: Origin, message: Incoming) -> Reply:
        """A slow host must not hold up an abort. This only reads, so a restart may lose it."""

        async def answer() -> None:
            if card := (await dispatch.execute(self._bot, command, origin)).card:
                with self._store.db.transaction():
                    self._reply(f"reply:{message.id}", card, message)

        if len(self._aside) >= MOST_ASIDE:
            return said(say("sessions.busy"))
        task = asyncio.create_task(answer())
        self._aside.add(task)
        task.add_done_callback(self._aside.discard)
        return Reply({})
