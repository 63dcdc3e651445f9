"""Telegram, by long polling."""

import asyncio
import logging
import re
import time
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar, cast

import aiohttp
import telegram
from telegram import error as errors
from telegram.request import BaseRequest, RequestData

from ....supervisor.model.verbs import Verb
from ...messages import Attachment, Card, Outgoing
from ...problems import Problem
from ...waiting import Backoff
from .. import (
    RATE_LIMITED,
    Accept,
    Chat,
    MaybeSent,
    NotSent,
    Quota,
    Report,
    Sender,
    Unsendable,
    http,
    repeatable,
)
from ..table import Memory
from . import markup

POLL_SECONDS = 45
BACKLOG_AGE = 600  # `init` takes an older message for backlog, even if the clocks differ
GROUP_LIMIT = 20  # messages a minute
GENERAL_TOPIC = 1  # links use this id, but the API wants the topic left out
T = TypeVar("T")
_UPDATE_KINDS = ("message", "edited_message", "callback_query")
# Most of what is wrong with a chat also comes as a 400, so only these words blame the message.
_BAD_MESSAGE = re.compile(r"message|text|entit|button|markup|utf-8", re.IGNORECASE)
_BAD_CHAT = re.compile(r"thread not found|rights|topic|forbidden", re.IGNORECASE)
_NO_TOPIC = re.compile(r"thread not found|topic_(closed|deleted)", re.IGNORECASE)
_ADDRESS_WITH_A_TOKEN = re.compile(r"/bot\d+:[^/]+/\w+$")
_SECOND_POLLER = Problem("telegram_poller", harmless=True)
_WEBHOOK = Problem("telegram_webhook", harmless=True)

# The library logs a traceback for each gateway's error page; we report the link's state.
logging.getLogger("telegram.request.BaseRequest").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", ".*`retry_after` will be of type")  # we take either type


class _Place(NamedTuple):
    chat: int
    topic: int | None


class Telegram(Chat):
    command_prefix = "/"
    sends_files = True

    def __init__(
        self,
        token: str,
        api_url: str,
        chat_id: int,
        topic: int | None = None,
        memory: Memory | None = None,
    ) -> None:
        """`memory` keeps where the configured place has moved to."""
        self._configured = _Place(chat_id, None if topic == GENERAL_TOPIC else topic)
        self._topic, self._memory, self._key = topic, memory, f"telegram_place:{chat_id}:{topic}"
        self._known_as = {chat_id}  # commands typed before a migration may arrive after it
        moved_to = memory.get(self._key) if memory else None
        if memory and not moved_to and (supergroup := memory.get(f"telegram_moved:{chat_id}")):
            moved_to = {"chat": supergroup, "topic": None}  # as released states hold it
        self._set_place(_Place(**moved_to) if moved_to else self._configured)
        self._http = _Transport()
        self._bot = telegram.Bot(
            token, base_url=f"{api_url}/bot", request=self._http, get_updates_request=self._http
        )
        self.me: telegram.User | None = None
        self._background: set[asyncio.Task[None]] = set()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """Turns the library's errors into ours, none of which quotes the token."""
        try:
            yield
        except errors.RetryAfter as error:
            wait = error.retry_after
            seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
            raise NotSent(RATE_LIMITED, seconds) from None
        except errors.ChatMigrated as error:
            self._move(chat=error.new_chat_id)
            raise NotSent(RATE_LIMITED, 0) from None
        except errors.InvalidToken:
            raise NotSent(Problem("telegram_token", fatal=True)) from None
        except errors.Forbidden as error:
            raise NotSent(Problem("telegram_blocked", error.message)) from None
        except errors.Conflict as error:
            webhook = "webhook" in error.message.lower()
            raise NotSent(_WEBHOOK if webhook else _SECOND_POLLER) from None
        except errors.BadRequest as error:  # before NetworkError, of which it is a kind
            if _BAD_CHAT.search(error.message) or not _BAD_MESSAGE.search(error.message):
                raise NotSent(Problem("telegram_chat", error.message)) from None
            raise Unsendable(error.message) from None
        except errors.TelegramError as error:
            cause = error.__cause__
            if isinstance(cause, MaybeSent | NotSent):  # raised by the transport
                raise cause from None
            if type(error) is errors.TelegramError:  # the reply could not be read
                raise MaybeSent from None
            raise NotSent(Problem("unreachable", type(cause or error).__name__)) from None
        except KeyError:  # HTTP 200 with `ok: false` has no result
            raise NotSent(Problem("unreachable", "ok: false")) from None

    async def _read(self, call: Awaitable[T]) -> T:
        with repeatable(), self._calling():
            return await call

    def _set_place(self, place: _Place) -> None:
        self._place = place
        self._known_as.add(place.chat)
        is_group = str(place.chat).startswith("-")  # during `init`, there is no id yet
        self.quota = Quota(f"telegram:{place.chat}", GROUP_LIMIT) if is_group else None
        self.detour = "" if place == self._configured else f"{place.chat} {place.topic}"

    def _move(self, **changes: int | None) -> None:
        if (place := self._place._replace(**changes)) != self._place:
            if self._memory:
                self._memory.set(self._key, place._asdict())
            self._set_place(place)
            if self.on_detour:
                self.on_detour()

    async def check(self, thorough: bool = False) -> list[Problem]:
        try:
            self.me = await self._read(self._bot.get_me())
        except NotSent as refusal:
            return [refusal.problem]
        try:
            if thorough:
                await self._read(self._bot.get_chat(self._place.chat))
        except NotSent as refusal:
            # With a good token, a 404 says only that this server lacks the method.
            return [] if refusal.problem.detail == "HTTP 404" else [refusal.problem]
        return []

    # ---- sending ----

    async def post(self, message: Outgoing) -> str:
        chat, _, parent = (message.reply_to or "").partition(":")
        reply = None
        if chat == str(self._place.chat):
            reply = telegram.ReplyParameters(int(parent), allow_sending_without_reply=True)
        try:
            sent = await self._write(
                self._send_file(message.card.file) if message.card.file else self._bot.send_message,
                message.card,
                chat_id=self._place.chat,
                message_thread_id=self._place.topic,
                reply_parameters=reply,
                disable_notification=message.silent,
            )
        except NotSent as refusal:
            if not (_NO_TOPIC.search(refusal.problem.detail) and (reply or self._place.topic)):
                raise
            if reply:  # a reply goes to its parent's topic; the caller tries without a parent
                raise Unsendable(refusal.problem.detail) from None
            self._move(topic=None)  # to General, where the same people are
            raise NotSent(RATE_LIMITED, 0) from None
        return f"{sent.chat_id}:{sent.message_id}"

    def _send_file(self, file: Attachment) -> Callable[..., Awaitable[telegram.Message]]:
        def send(text: str, link_preview_options: object, **params: Any) -> Awaitable[Any]:
            document = telegram.InputFile(file.text.encode(), file.name)
            return self._bot.send_document(document=document, caption=text, **params)

        return send

    async def edit(self, ref: str, card: Card, mentions: Sequence[str] = ()) -> None:
        chat, _, message_id = ref.partition(":")
        if chat != str(self._place.chat):
            raise Unsendable("it was posted in another chat")
        try:
            await self._write(
                self._bot.edit_message_text, card, chat_id=chat, message_id=int(message_id)
            )
        except Unsendable as refusal:
            if "not modified" not in str(refusal):
                raise

    async def pin(self, ref: str) -> None:
        chat, _, message_id = ref.partition(":")
        with self._calling():
            await self._bot.pin_chat_message(chat, int(message_id), disable_notification=True)

    async def _write(self, method: Callable[..., Awaitable[Any]], card: Card, **params: Any) -> Any:
        params["reply_markup"] = markup.keyboard(card)
        params["link_preview_options"] = telegram.LinkPreviewOptions(is_disabled=True)
        try:
            with self._calling():
                return await method(text=markup.as_html(card), parse_mode="HTML", **params)
        except Unsendable as refusal:
            if "entities" not in str(refusal).lower():
                raise
        with self._calling():
            return await method(text=markup.defused(card.text), **params)

    def follows(self, ref: str, other: str) -> bool:
        (chat, number), (other_chat, other_number) = ref.split(":"), other.split(":")
        return chat == other_chat and int(number) > int(other_number)

    async def probe(self) -> None:
        """An empty text goes the whole way that a post does, and only then is refused."""
        with suppress(Unsendable), self._calling():
            await self._bot.send_message(self._place.chat, "")

    # ---- receiving ----

    async def _updates(self, report: Report) -> AsyncIterator[telegram.Update]:
        """An update is confirmed only by the poll after the consumer has dealt with it.

        The library's own updater confirms before handlers run, so a crash would lose commands.
        """
        offset, backoff, timeout = None, Backoff(longest=5), 0
        while True:
            try:
                self.me = self.me or await self._read(self._bot.get_me())
                poll = self._bot.get_updates(offset, timeout=timeout, allowed_updates=_UPDATE_KINDS)
                batch = await self._read(poll)
            except NotSent as refusal:
                report(refusal.problem)
                # A short poll shows that the link is back, but would hide a second poller.
                timeout = POLL_SECONDS if refusal.problem == _SECOND_POLLER else 0
                await asyncio.sleep(refusal.retry_after or backoff.next())
                continue
            report(None)
            backoff.reset()
            timeout = POLL_SECONDS
            for update in batch:
                yield update
            # The highest id is not remembered, since after a quiet week the next one is random.
            offset = batch[-1].update_id + 1 if batch else None

    async def listen(self, accept: Accept, report: Report) -> None:
        menu = [(re.sub("[- ]", "_", verb), verb.help) for verb in Verb]

        def on_poll(problem: Problem | None) -> None:
            if menu and not problem:  # not sooner, since Telegram may be down at the start
                self._later(self._bot.set_my_commands(menu.copy()))
                menu.clear()
            report(problem)

        places = [(self, accept), *self.others]
        async for update in self._updates(on_poll):
            assert self.me
            for place, _ in places if update.message else ():
                place._follow_move(cast(telegram.Message, update.message))
            place, accept = max(places, key=lambda pair: pair[0]._fit(update))
            chat = update.effective_chat
            chat_id = chat.id if chat and chat.id in place._known_as else place._place.chat
            incoming = markup.read_update(update, self.me, chat_id, place._topic)
            private = accept(incoming) if incoming else None
            if query := update.callback_query:
                self._later(self._bot.answer_callback_query(query.id, private and private[:200]))

    def _fit(self, update: telegram.Update) -> tuple[bool, ...]:
        """How surely the update is for this place. Several may share a forum's General topic."""
        chat, message, user = update.effective_chat, update.effective_message, update.effective_user
        topic = message.message_thread_id if message and message.is_topic_message else None
        return (
            bool(chat and chat.id in self._known_as),
            topic == self._place.topic,
            self._place.topic is None,
            bool(user and str(user.id) in self.operators),
        )

    async def find_senders(self, heard: Callable[[Sender], None], report: Report) -> None:
        began, polls = time.time(), 0

        def on_poll(problem: Problem | None) -> None:
            nonlocal polls
            polls += problem is None
            report(problem)

        async for update in self._updates(on_poll):
            message = update.message
            if not (message and message.text and (user := message.from_user)):
                continue
            # The first poll returns what was waiting. The date catches the rest of a long backlog.
            if polls > 1 and message.date.timestamp() >= began - BACKLOG_AGE:
                name = f"{user.full_name} @{user.username}" if user.username else user.full_name
                topic = message.message_thread_id if message.is_topic_message else None
                said = str(message.chat_id), message.text, message.chat.title, topic
                in_person = not (markup.unsafe(update, message) or user.is_bot)
                heard(Sender(str(user.id), name, *said, message.chat.type == "private", in_person))

    def _follow_move(self, notice: telegram.Message) -> None:
        """Follows a group that became a supergroup, and returns to a topic that was reopened."""
        place = _Place(notice.chat_id, notice.message_thread_id)
        if place.chat == self._place.chat and notice.migrate_to_chat_id:
            self._move(chat=notice.migrate_to_chat_id)
        elif notice.migrate_from_chat_id == self._place.chat:
            self._move(chat=place.chat)
        elif notice.forum_topic_reopened and place == self._configured:
            self._move(topic=place.topic)

    def _later(self, call: Awaitable[object]) -> None:
        """Makes a call in the background, since its failure must not undo or delay a command."""

        async def attempt() -> None:
            with suppress(NotSent):
                await self._read(call)

        task = asyncio.create_task(attempt())
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await self._http.shutdown()


class _Transport(BaseRequest):
    """Makes the library's requests with aiohttp. Its own client doubles the time of a page."""

    def __init__(self) -> None:
        self._session = http.session()

    @property
    def read_timeout(self) -> float:
        return http.PATIENCE

    async def initialize(self) -> None:
        """The session is open already."""

    async def shutdown(self) -> None:
        await self._session.close()

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *_: Any, **waits: Any
    ) -> tuple[int, bytes]:
        seconds = waits.get("read_timeout")
        timeout = http.timeout(seconds if isinstance(seconds, int | float) else http.PATIENCE)
        params: dict[str, Any] = {"json": request_data.parameters if request_data else {}}
        if request_data and request_data.contains_files:
            params = {"data": (form := aiohttp.FormData(request_data.json_parameters))}
            for field, (name, content, kind) in request_data.multipart_data.items():
                form.add_field(field, content, filename=name, content_type=kind)
        with http.failures():
            async with self._session.request(
                method, url, **params, timeout=timeout, allow_redirects=False
            ) as response:
                status, body = response.status, await response.read()
        if status >= 500:
            raise MaybeSent(f"HTTP {status}")
        # The library takes any 401 or 404 for a wrong token, and any 400 for Telegram's own.
        # Telegram itself answers 404 only when the token is malformed.
        of_a_gateway = b'"error_code"' not in body or (
            status == 404 and _ADDRESS_WITH_A_TOKEN.search(url)
        )
        if status >= 300 and of_a_gateway:
            raise NotSent(Problem("unreachable", f"HTTP {status}"))
        return status, body
