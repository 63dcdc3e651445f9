"""Checks and stores one chat's messages and presses, then carries them out in order."""

import asyncio
import hashlib
import logging
import re
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...adapters.chats import Chat, NotSent
from ...adapters.messages import Card, Incoming, Section
from ...adapters.store.outbox import Entry, Kind, Priority, Row
from ...adapters.waiting import Backoff
from ...supervisor.model.commands import Caller, Command
from ...supervisor.model.enums import Action, ErrorCode, Refusal
from ...supervisor.model.pages import WAITS_ON_A_PERSON
from ...supervisor.model.verbs import NOTE_MARKS, SYNONYMS, Effect, Verb
from ...templates.untrusted import label, storable
from ...templates.words import say
from ..commands import dispatch, grammar
from ..commands.context import Bot, Origin, Reply, said

log = logging.getLogger(__name__)

WRITE_LAPSES = 300
REFUSE_EVERY = 600  # so that a stranger cannot spend the chat's rate limit
RETRY = 2
MOST_IN_BACKGROUND = 8

_MISTYPED_VERB = re.compile(r"/[\w-]+")  # a path has a further slash

_PLAIN_REPLIES = (Verb.ANSWER, Verb.REOPEN, Verb.INSTRUCT)
LONG_PART = 2000  # apps cut at a break in the second half of their 4,000 characters or so
PART_WAIT = 3  # for the next part

LATEST = 10  # pages whose replies are read even if they have closed meanwhile
LOOKS_BACK = 7 * 86400


class InboxWorker:
    def __init__(self, bot: Bot, chat: Chat) -> None:
        self._bot, self._chat, self._store = bot, chat, bot.engine.store
        self._wake = asyncio.Event()
        self._connected = asyncio.Event()
        self._background: set[asyncio.Task[None]] = set()
        self.idle = asyncio.Event()

    def accept(self, message: Incoming) -> str | None:
        chat, now = self._chat, self._bot.engine.clock.now()
        operator = self._is_operator(message)
        barred = (message.unsafe or not operator) and (message.addressed or message.reply_to)
        # Read again from the history, it must not count for someone who is an operator by then.
        if barred and not self._store.inbox.note(chat.name, message, now) and message.missed:
            return None
        if not (message.button is not None or self._is_for_us(message, operator)):
            return None
        if message.unsafe:
            text = say("refusals.unsafe", kind=message.unsafe)
            return self._refuse(message, message.unsafe, text)
        if not operator:
            text = say("refusals.not_operator", user=message.user, channel=(chat.main or chat).name)
            return self._refuse(message, "not_operator", text)
        # A lone surrogate could not be stored, and would be delivered again for ever.
        text, name = storable(message.text), storable(message.name)
        message = replace(message, text=text, name=name, typed_at=min(message.typed_at, now))
        if self._store.inbox.add(chat.name, message, now):
            self.idle.clear()
            self._wake.set()
        return None

    def _is_operator(self, message: Incoming) -> bool:
        return message.user in self._bot.pager.audience.operators(self._chat)

    def _is_for_us(self, message: Incoming, operator: bool) -> bool:
        commanding = _verb_of(message) is not None
        if message.unsafe or not operator:
            return commanding and (message.addressed or bool(message.reply_to))
        if message.addressed or _replied_rows(self._bot, self._chat.name, message):
            return True
        waiting = self._store.inbox.waiting(self._chat.name)
        if any(_continues(message, earlier) for earlier in waiting):
            return True
        # It may be for a page that is just being recorded, or for another installation's.
        posting = self._bot.pager.workers[self._chat.name].posting.locked()
        return bool(message.reply_to) and message.to_bot and (commanding or posting)

    def _refuse(self, message: Incoming, why: str, text: str) -> str | None:
        engine = self._bot.engine
        with self._store.db.transaction():
            engine.journal("ignored", user=message.user, channel=self._chat.name, why=why)
            if message.button is not None or message.ref is None:
                return text
            subject = f"{why}:{message.user}:{int(engine.clock.now() // REFUSE_EVERY)}"
            self._reply(subject, Card((Section(text),)), message)
        return None

    def _reply(self, subject: str, card: Card, to: Incoming, *about: str | None) -> None:
        """`about` is a thread's handle, and then one of its pages."""
        entry = Entry(self._chat.name, subject, Kind.REPLY, Priority.REPLY, card)
        handle, page, *_ = *about, None, None
        self._bot.pager.put(replace(entry, handle=handle, page=page, reply_to=to.ref))

    def on_connected(self) -> None:
        if self._chat.drops_messages:
            self._connected.set()

    async def catch_up(self) -> None:
        backoff = Backoff(longest=30)
        while await self._connected.wait():
            self._connected.clear()
            try:
                await self._read_missed()
                backoff.reset()
            except (NotSent, sqlite3.Error):
                self._connected.set()
                await asyncio.sleep(backoff.next())

    async def _read_missed(self) -> None:
        """Reads what was typed while the bot was not listening, and the chat has dropped."""
        engine, chat = self._bot.engine, self._chat
        outbox = engine.store.outbox
        rows = [
            row
            for watch in engine.watches.current()
            for page in watch.open_pages
            if page.cause.kind in WAITS_ON_A_PERSON
            for row in outbox.of_page(page.id)
            if row.channel == chat.name
        ]
        refs = [row.ref for row in rows + outbox.latest_pages(chat.name, LATEST) if row.ref]
        for message in await chat.missed(refs, engine.clock.now() - LOOKS_BACK) if refs else ():
            self.accept(replace(message, missed=True))

    async def run(self) -> None:
        try:
            await self._work_through_inbox()
        finally:
            for task in self._background:
                task.cancel()

    async def _work_through_inbox(self) -> None:
        name = self._chat.name
        while True:
            self._wake.clear()
            try:
                while message := self._store.inbox.oldest(name):
                    await self._handle(await self._all_parts(message))
            except Exception:
                log.exception("%s: could not record a command's result; trying again", name)
                await asyncio.sleep(RETRY)
                continue
            self.idle.set()
            await self._wake.wait()

    async def _all_parts(self, first: Incoming) -> list[Incoming]:
        """Waits for the further parts of a long message. Later messages wait behind it."""
        found, until = [first], time.monotonic() + PART_WAIT
        while first.ref and _may_go_on(found[-1]) and time.monotonic() < until:
            await asyncio.sleep(0.1)
            more = _parts_of(first, self._store.inbox.waiting(self._chat.name))
            if len(more) > len(found):
                found, until = more, time.monotonic() + PART_WAIT
        return found

    async def _handle(self, pieces: list[Incoming]) -> None:
        chat, message = self._chat, _joined(pieces)

        def consume() -> None:
            for piece in pieces:
                self._store.inbox.done(chat.name, piece)

        await self._record_page(message)
        origin = Origin(
            Caller(chat.name, message.user, label(message.name), message.ref),
            message.typed_at,
            chat,
            message.id,
            consume=consume,
            waits=False,
        )
        # The operators may have changed since the command was stored.
        reply = await self._answer(message, origin) if self._is_operator(message) else Reply({})
        with self._store.db.transaction():
            if reply.card:
                self._reply(f"reply:{message.id}", reply.card, message, reply.handle, reply.page)
            consume()

    async def _record_page(self, message: Incoming) -> None:
        """Makes sure that a page of ours that the message presses or replies to is on record."""
        chat, worker = self._chat, self._bot.pager.workers[self._chat.name]
        ref = message.reply_to if message.button is None else message.ref
        if ref and not self._store.outbox.at_ref(chat.name, ref):
            keys = message.keys or (await chat.keys_at(ref) if message.to_bot else ())
            async with worker.posting:  # a quick answer can overtake our record of its page
                worker.adopt(ref, keys, message.typed_at)
        elif (verb := _verb_of(message)) and verb.decides_a_page:
            async with worker.posting:
                pass

    async def _answer(self, message: Incoming, origin: Origin) -> Reply:
        if self._bot.engine.typed_before_restore(message.typed_at, message.missed):
            return said(say("operating.before_restore"))
        if message.attached:  # its caption alone could mean something else
            return said(say("refusals.only_text"))
        if message.hides_more and _may_go_on(message):
            return said(say("refusals.maybe_cut"))
        try:
            if message.button is not None:
                command, source = _pressed(self._bot, message.button), message.button
            else:
                (command, origin), source = _typed(self._bot, message, origin), message.id
        except Refusal as refusal:
            return dispatch.refusal_reply(refusal, origin)
        if command.verb is Verb.SESSIONS:
            return self._answer_in_background(command, origin, message)
        age = self._bot.engine.clock.now() - message.typed_at
        writes = command.verb.spec.effect is Effect.WRITES or command.verb is Verb.PROMOTE
        lapses = message.missed or writes
        if message.button is None and age > WRITE_LAPSES and lapses:
            refusal = Refusal(ErrorCode.NOT_WARRANTED, "too_old", age=age)
            watch = self._bot.engine.watches.get((command.thread or "").lower())
            return dispatch.refused(self._bot, refusal, origin, command, watch)
        service = (self._chat.main or self._chat).name
        key = f"{service}-{hashlib.sha256(source.encode()).hexdigest()[:12]}"
        reply = await dispatch.execute(self._bot, replace(command, key=command.key or key), origin)
        done = command.verb.spec.effect is not Effect.READS and not reply.exit_code
        if done and self._store.outbox.shows_a_page(self._chat.name, message.ref):
            return replace(reply, card=None)  # the page's own edit tells of it
        return reply

    def _answer_in_background(self, command: Command, origin: Origin, message: Incoming) -> Reply:
        """Keeps a slow host from holding up an abort. It only reads, so a restart may lose it."""

        async def answer() -> None:
            if card := (await dispatch.execute(self._bot, command, origin)).card:
                with self._store.db.transaction():
                    self._reply(f"reply:{message.id}", card, message)

        if len(self._background) >= MOST_IN_BACKGROUND:
            return said(say("sessions.busy"))
        task = asyncio.create_task(answer())
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return Reply({})


def _verb_of(message: Incoming) -> Verb | None:
    words = message.text.split(maxsplit=1)
    return Verb.named(words[0]) if words else None


def _pressed(bot: Bot, button: str) -> Command:
    if command := bot.engine.store.buttons.command(button):
        return command
    raise Refusal(ErrorCode.WRONG_STATE, "unknown_page")


def _replied_rows(bot: Bot, channel: str, message: Incoming) -> list[Row]:
    return bot.engine.store.outbox.at_ref(channel, message.reply_to) if message.reply_to else []


def _typed(bot: Bot, message: Incoming, origin: Origin) -> tuple[Command, Origin]:
    rows = _replied_rows(bot, origin.caller.channel, message)
    handles = {row.handle for row in rows}
    handle = handles.pop() if len(handles) == 1 else None
    if handle and len(rows) == 1 and rows[0].page and not message.to_thread:
        origin = replace(origin, replied_page=(handle, rows[0].page))
    if handle is None and (asked := _asked_for_a_reason(bot, message, rows, origin)):
        handle, origin = asked[0], replace(origin, replied_page=asked)
    if message.reply_to and message.to_bot and not rows and _verb_of(message) is not Verb.HELP:
        raise Refusal(ErrorCode.WRONG_STATE, "unknown_page")
    command = _parse(bot, message, handle, origin)
    return replace(command, thread=command.thread or handle), origin


def _asked_for_a_reason(
    bot: Bot, message: Incoming, rows: list[Row], origin: Origin
) -> tuple[str, str] | None:
    """The one page that waits for a denial's reason, if these words can be that reason."""
    if origin.chat is None or message.text.startswith("/") or (_verb_of(message) and not rows):
        return None
    found = [
        (watch.handle, page.id)
        for watch in bot.pager.audience.watches(origin.chat, message.user)
        for page in watch.open_pages
        if page.wants_reason and (not rows or any(row.page == page.id for row in rows))
    ]
    return found[0] if len(found) == 1 else None


def _parse(bot: Bot, message: Incoming, handle: str | None, origin: Origin) -> Command:
    words = grammar.split(message.text)
    watch = bot.engine.watches.get(handle or "")
    pages = watch.pages.values() if watch else ()
    # What a plain reply is: the answer to an open request, or else the next instruction.
    verb = next((v for v in _PLAIN_REPLIES if any(p.takes(v) for p in pages)), None)
    page = origin.replied_page and origin.replied_page[1]
    slash = message.text.lstrip().startswith("/")
    if handle is None or (slash and _verb_of(message)):
        return grammar.parse(words, in_reply=handle is not None)
    if _MISTYPED_VERB.fullmatch(words[0].text if words else ""):
        return grammar.parse(words)  # which names the mistake
    if verb is Verb.ANSWER:
        # In a Slack thread, nothing says which of the pages a reply is for.
        meant = [page for page in pages if page.takes(verb) or message.to_thread]
        offered = {Action.ABORT, Verb.SNOOZE, *(offer for page in meant for offer in page.offers)}
        offered = set() if words and words[0].text.lower() in SYNONYMS else offered
    elif verb and (page or message.to_thread):
        offered = set(Verb)
        page = page or next(each.id for each in pages if each.takes(verb))
    elif page and watch and not watch.page(page) and not _verb_of(message):
        raise Refusal(ErrorCode.WRONG_STATE, "page_closed", handle=handle)
    else:
        return grammar.parse(words, in_reply=True)
    # A whole command is taken as one if the page offers it, or if it names a thread.
    with suppress(Refusal):
        command = grammar.parse(words, in_reply=True)
        if (
            bot.lookup(command.thread)
            if command.thread
            else command.verb in offered and not _is_prose(command, words)
        ):
            return command
    return grammar.answer(
        Command(verb, page=None if verb is Verb.ANSWER else page), message.text.strip()
    )


def _is_prose(command: Command, words: Sequence[grammar.Word]) -> bool:
    """As in "steer clear of the cache", which only begins like a command."""
    marked = any(word.text in NOTE_MARKS for word in words)
    return bool(command.text) and not marked and command.verb not in _PLAIN_REPLIES


def _may_go_on(message: Incoming) -> bool:
    """Whether it may be the start of a long text that the app has sent as several messages."""
    return len(message.text.encode("utf-16-le", "replace")) // 2 >= LONG_PART


def _continues(message: Incoming, earlier: Incoming) -> bool:
    return (
        _may_go_on(earlier)
        and (message.user, message.button) == (earlier.user, None)
        and message.reply_to in (None, earlier.reply_to)
        and abs(message.typed_at - earlier.typed_at) <= PART_WAIT + 1  # dates are whole seconds
        and not (message.text.startswith("/") and _verb_of(message))
    )


def _parts_of(first: Incoming, waiting: Sequence[Incoming]) -> list[Incoming]:
    parts = [first]
    for message in waiting:
        if message.id != first.id and _continues(message, parts[-1]):
            parts.append(message)
    return parts


def _joined(parts: Sequence[Incoming]) -> Incoming:
    """Joins the parts with new lines, since the breaks at which the app cut are lost."""
    text = "\n".join(part.text for part in parts)
    return replace(parts[0], text=text, attached=any(part.attached for part in parts))
