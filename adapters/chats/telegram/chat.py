"""Telegram, by long polling. A reference is `chat:message`."""

import asyncio
import html
import logging
import re
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

import aiohttp
import telegram
from telegram import error as errors

from ...messages import JUST_NOW, Card, Outgoing
from ...problems import Problem
from ...waiting import Backoff
from .. import Accept, Chat, MaybeSent, NotSent, Report, Unsendable, no_reply
from ..http import NEVER_LEFT
from .http import Carrier
from .updates import read_update

POLL_SECONDS = 45
GENERAL_TOPIC = 1  # its id in a link; the API takes it only by leaving the topic out
T = TypeVar("T")
# Most of what is wrong with a chat also comes as a 400, so only these words blame the message.
_BAD_MESSAGE = re.compile(r"message|text|entit|button|markup|utf-8", re.IGNORECASE)
_BAD_CHAT = re.compile(r"thread not found|rights|topic|forbidden", re.IGNORECASE)
_NO_TOPIC = re.compile(r"thread not found|topic_(closed|deleted)", re.IGNORECASE)
# Telegram turns these into pings, and into commands that one tap sends.
_LIVE_MARK = re.compile(r"@(?=\w)|(?<![\w/])/(?=\w)")
_COMMAND = re.compile(r"(?<![\w/])/\w[\w/-]*")

# The library logs a traceback for each gateway's error page; we report the link's state.
logging.getLogger("telegram.request.BaseRequest").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", ".*`retry_after` will be of type")  # we take either type


def _markup(card: Card) -> str:
    parts = []
    for section in card.sections:
        text = html.escape(section.text, quote=False)
        if section.style == "quote":
            parts.append(f"<pre>{text}</pre>")
        elif section.style == "title":
            parts.append(f"<b>{_defused(text)}</b>")
        else:
            # Our own commands stand beside thread titles here. As code, a tap only copies them.
            parts.append(_COMMAND.sub(r"<code>\g<0></code>", text).replace("@", "@\u2060"))
    return "\n".join(parts)


def _defused(text: str) -> str:
    return _LIVE_MARK.sub("\\g<0>\u2060", text)


def _keyboard(card: Card) -> telegram.InlineKeyboardMarkup | None:
    rows = [
        [
            telegram.InlineKeyboardButton(b.label, callback_data=b.key)
            for b in row[start : start + 3]
        ]
        for row in card.buttons
        for start in range(0, len(row), 3)
    ]
    return telegram.InlineKeyboardMarkup(rows) if rows else None


def _seconds(error: errors.RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


class _Place(NamedTuple):
    chat: int
    topic: int | None


class Telegram(Chat):
    name = "telegram"
    command_prefix = "/"

    def __init__(
        self,
        token: str,
        api_url: str,
        chat_id: int,
        *,
        topic: int | None = None,
        operators: frozenset[str] = frozenset(),
        excerpts: bool = False,
        menu: Mapping[str, str] | None = None,
        kept: Mapping[str, Any] | None = None,
        keep: Callable[[Mapping[str, Any]], None] = lambda _: None,
    ) -> None:
        """`kept` is what `keep` was last given: where the configured place has moved to."""
        self.operators, self.excerpts, self._menu = operators, excerpts, menu or {}
        self._configured = _Place(chat_id, None if topic == GENERAL_TOPIC else topic)
        self._topic, self._keep = topic, keep
        self._known_as = {chat_id}  # commands typed before a migration may arrive after it
        self._settle(_Place(**kept) if kept else self._configured)
        self._http = Carrier()
        self._bot = telegram.Bot(
            token, base_url=f"{api_url}/bot", request=self._http, get_updates_request=self._http
        )
        self._me: telegram.User | None = None
        self._toasts: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[None]:
        """Sorts the library's errors into sent, not sent and unknown. None quotes the token."""
        try:
            yield
        except errors.RetryAfter as error:
            raise NotSent(Problem("rate_limited"), _seconds(error)) from None
        except errors.ChatMigrated as error:
            self._move(chat=error.new_chat_id)
            raise NotSent(Problem("rate_limited"), 0) from None
        except errors.InvalidToken:
            raise NotSent(Problem("telegram_token", fatal=True)) from None
        except errors.Forbidden as error:
            raise NotSent(Problem("telegram_blocked", error.message)) from None
        except errors.Conflict as error:
            webhook = "webhook" in error.message.lower()
            raise NotSent(Problem("telegram_webhook" if webhook else "telegram_poller")) from None
        except errors.BadRequest as error:  # before NetworkError, of which it is a kind
            if _BAD_CHAT.search(error.message) or not _BAD_MESSAGE.search(error.message):
                raise NotSent(Problem("telegram_chat", error.message)) from None
            raise Unsendable(error.message) from None
        except errors.TelegramError as error:
            cause = error.__cause__
            if isinstance(cause, MaybeSent | NotSent):  # the carrier's verdict
                raise cause from None
            of_the_link = isinstance(cause, aiohttp.ClientError | OSError)
            broke_off = of_the_link and not isinstance(cause, NEVER_LEFT)
            if broke_off or type(error) is errors.TelegramError:
                raise MaybeSent from None
            raise NotSent(Problem("unreachable", type(cause or error).__name__)) from None
        except KeyError:  # HTTP 200 with `ok: false` has no result
            raise NotSent(Problem("unreachable", "ok: false")) from None

    async def _read(self, call: Awaitable[T]) -> T:
        """A call that changes nothing, so that it is safe to make again."""
        try:
            async with self._calling():
                return await call
        except (MaybeSent, Unsendable) as error:
            raise NotSent(no_reply(error)) from None

    def _settle(self, place: _Place) -> None:
        self._place = place
        self._known_as.add(place.chat)
        self.detour = "" if place == self._configured else f"{place.chat} {place.topic}"

    def _move(self, **changes: int | None) -> None:
        if (place := self._place._replace(**changes)) != self._place:
            self._keep(place._asdict())
            self._settle(place)
            if self.on_detour:
                self.on_detour()

    async def identify(self) -> telegram.User:
        self._me = await self._read(self._bot.get_me())
        return self._me

    async def check(self, thorough: bool = False) -> list[Problem]:
        try:
            await self.identify()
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
                self._bot.send_message,
                message.card,
                chat_id=self._place.chat,
                message_thread_id=self._place.topic,
                reply_parameters=reply,
                disable_notification=message.silent,
            )
        except NotSent as refusal:
            if not (_NO_TOPIC.search(refusal.problem.detail) and (reply or self._place.topic)):
                raise
            if reply:  # which goes to the topic of what it replies to
                raise Unsendable(refusal.problem.detail) from None
            self._move(topic=None)  # to General, where the same people are
            raise NotSent(Problem("rate_limited"), 0) from None
        return f"{sent.chat_id}:{sent.message_id}"

    async def edit(self, ref: str, card: Card, rang: bool = False) -> None:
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

    async def _write(self, method: Callable[..., Awaitable[Any]], card: Card, **params: Any) -> Any:
        params |= {
            "reply_markup": _keyboard(card),
            "link_preview_options": telegram.LinkPreviewOptions(is_disabled=True),
        }
        try:
            async with self._calling():
                return await method(text=_markup(card), parse_mode="HTML", **params)
        except Unsendable as refusal:
            if "entities" not in str(refusal).lower():
                raise
        async with self._calling():
            return await method(text=_defused(card.text), **params)

    def follows(self, ref: str, other: str) -> bool:
        (chat, number), (other_chat, other_number) = ref.split(":"), other.split(":")
        return chat == other_chat and int(number) > int(other_number)

    async def probe(self) -> None:
        """An empty text takes the way of a post, and is refused at its end."""
        with suppress(Unsendable):
            async with self._calling():
                await self._bot.send_message(self._place.chat, "")

    # ---- receiving ----

    async def updates(self, report: Report) -> AsyncIterator[telegram.Update]:
        """An update is confirmed only by the poll after the consumer has dealt with it.

        The library's own updater confirms before handlers run, so a crash would lose commands.
        """
        offset, backoff, timeout = None, Backoff(longest=5), 0
        while True:
            try:
                if self._me is None:
                    await self.identify()
                kinds = ("message", "edited_message", "callback_query")
                batch = await self._read(
                    self._bot.get_updates(offset, timeout=timeout, allowed_updates=kinds)
                )
            except NotSent as refusal:
                report(refusal.problem)
                # A short poll shows that the link is back, but would hide a second poller.
                timeout = POLL_SECONDS if refusal.problem.name == "telegram_poller" else 0
                await asyncio.sleep(refusal.retry_after or backoff.next())
                continue
            report(None)
            backoff.reset()
            timeout = POLL_SECONDS
            for update in batch:
                yield update
            # Never a remembered highest id: after a quiet week the next one is random.
            offset = batch[-1].update_id + 1 if batch else None

    async def listen(self, accept: Accept, report: Report) -> None:
        menu = list(self._menu.items())

        def on_poll(problem: Problem | None) -> None:
            if menu and not problem:  # not sooner, since Telegram may be down at the start
                self._later(self._bot.set_my_commands(menu.copy()))
                menu.clear()
            report(problem)

        async for update in self.updates(on_poll):
            assert self._me
            if message := update.message:
                if message.chat_id == self._place.chat and message.migrate_to_chat_id:
                    self._move(chat=message.migrate_to_chat_id)
                elif message.migrate_from_chat_id == self._place.chat:
                    self._move(chat=message.chat_id)
                elif message.forum_topic_reopened and self._configured == (
                    message.chat_id,
                    message.message_thread_id,
                ):
                    self._move(topic=self._configured.topic)
            chat = update.effective_chat
            chat_id = chat.id if chat and chat.id in self._known_as else self._place.chat
            incoming = read_update(update, self._me, chat_id, self._topic, JUST_NOW)
            private = accept(incoming) if incoming else None
            if query := update.callback_query:
                self._later(self._bot.answer_callback_query(query.id, private and private[:200]))

    def _later(self, call: Awaitable[object]) -> None:
        """A courtesy whose failure must neither undo nor hold up a command."""

        async def attempt() -> None:
            with suppress(NotSent):
                await self._read(call)

        task = asyncio.create_task(attempt())
        self._toasts.add(task)
        task.add_done_callback(self._toasts.discard)

    async def close(self) -> None:
        for task in self._toasts:
            task.cancel()
        await self._http.shutdown()
