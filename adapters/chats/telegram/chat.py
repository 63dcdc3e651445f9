"""Telegram, by long polling."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ....supervisor.model.verbs import Verb
from ...messages import Card, Outgoing
from ...problems import Problem
from ...waiting import Backoff
from .. import (
    RATE_LIMITED,
    Accept,
    Chat,
    Json,
    MaybeSent,
    NotSent,
    Quota,
    Report,
    Sender,
    Unsendable,
    repeatable,
)
from ..table import Memory
from . import markup
from .api import SECOND_POLLER, Api, Migrated

POLL_SECONDS = 45
BACKLOG_AGE = 600  # `init` takes an older message for backlog, even if the clocks differ
GROUP_LIMIT = 20  # messages a minute
GENERAL_TOPIC = 1  # links use this id, but the API wants the topic left out
_UPDATE_KINDS = ("message", "edited_message", "callback_query")
_NO_TOPIC = re.compile(r"thread not found|topic_(closed|deleted)", re.IGNORECASE)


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
        self._api = Api(token, api_url)
        self.me: Json = {}
        self._background: set[asyncio.Task[None]] = set()

    async def _call(self, method: str, **params: Any) -> Any:
        try:
            return await self._api.call(method, **params)
        except Migrated as moved:
            self._move(chat=moved.chat)
            raise NotSent(RATE_LIMITED, 0) from None

    async def _read(self, method: str, **params: Any) -> Any:
        with repeatable():
            return await self._call(method, **params)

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
            self.me = await self._read("getMe")
        except NotSent as refusal:
            return [refusal.problem]
        try:
            if thorough:
                await self._read("getChat", chat_id=self._place.chat)
        except NotSent as refusal:
            # With a good token, a 404 says only that this server lacks the method.
            return [] if refusal.problem.detail == "HTTP 404" else [refusal.problem]
        return []

    # ---- sending ----

    async def post(self, message: Outgoing) -> str:
        chat, _, parent = (message.reply_to or "").partition(":")
        reply = None
        if chat == str(self._place.chat):
            reply = {"message_id": int(parent), "allow_sending_without_reply": True}
        try:
            sent = await self._write(
                "sendDocument" if message.card.file else "sendMessage",
                message.card,
                file=message.card.file,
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
        match sent:
            case {"chat": {"id": int(place)}, "message_id": int(number)}:
                return f"{place}:{number}"
        raise MaybeSent("no message id")

    async def edit(self, ref: str, card: Card, mentions: Sequence[str] = ()) -> None:
        chat, _, message_id = ref.partition(":")
        if chat != str(self._place.chat):
            raise Unsendable("it was posted in another chat")
        try:
            await self._write("editMessageText", card, chat_id=chat, message_id=int(message_id))
        except Unsendable as refusal:
            if "not modified" not in str(refusal):
                raise

    async def pin(self, ref: str) -> None:
        chat, _, message_id = ref.partition(":")
        await self._call(
            "pinChatMessage", chat_id=chat, message_id=int(message_id), disable_notification=True
        )

    async def _write(self, method: str, card: Card, **params: Any) -> Any:
        params["reply_markup"] = markup.keyboard(card)
        if (field := "caption" if params.get("file") else "text") == "text":
            params["link_preview_options"] = {"is_disabled": True}
        try:
            html = {field: markup.as_html(card), "parse_mode": "HTML"}
            return await self._call(method, **params, **html)
        except Unsendable as refusal:
            if "entities" not in str(refusal).lower():
                raise
        return await self._call(method, **params, **{field: markup.defused(card.text)})

    def follows(self, ref: str, other: str) -> bool:
        (chat, number), (other_chat, other_number) = ref.split(":"), other.split(":")
        return chat == other_chat and int(number) > int(other_number)

    async def probe(self) -> None:
        """An empty text goes the whole way that a post does, and only then is refused."""
        with suppress(Unsendable):
            await self._call("sendMessage", chat_id=self._place.chat, text="")

    # ---- receiving ----

    async def _updates(self, report: Report) -> AsyncIterator[Json]:
        """An update is confirmed only by the poll after the consumer has dealt with it."""
        offset, backoff, timeout = None, Backoff(longest=5), 0
        while True:
            try:
                self.me = self.me or await self._read("getMe")
                batch = await self._read(
                    "getUpdates", offset=offset, timeout=timeout, allowed_updates=_UPDATE_KINDS
                )
            except NotSent as refusal:
                report(refusal.problem)
                # A short poll shows that the link is back, but would hide a second poller.
                timeout = POLL_SECONDS if refusal.problem == SECOND_POLLER else 0
                await asyncio.sleep(refusal.retry_after or backoff.next())
                continue
            report(None)
            backoff.reset()
            timeout = POLL_SECONDS
            for update in batch:
                yield update
            # The highest id is not remembered, since after a quiet week the next one is random.
            offset = batch[-1]["update_id"] + 1 if batch else None

    async def listen(self, accept: Accept, report: Report) -> None:
        menu = [{"command": re.sub("[- ]", "_", v), "description": v.help} for v in Verb]

        def on_poll(problem: Problem | None) -> None:
            if menu and not problem:  # not sooner, since Telegram may be down at the start
                self._later("setMyCommands", commands=menu.copy())
                menu.clear()
            report(problem)

        places = [(self, accept), *self.others]
        async for update in self._updates(on_poll):
            for place, _ in places if "message" in update else ():
                place._follow_move(update["message"])
            place, accept = max(places, key=lambda pair: pair[0]._fit(update))
            chat = markup.chat_of(markup.message_of(update))
            chat_id = chat if chat in place._known_as else place._place.chat
            incoming = markup.read_update(update, self.me, chat_id, place._topic)
            private = accept(incoming) if incoming else None
            if query := update.get("callback_query"):
                text = private[:200] if private else None
                self._later("answerCallbackQuery", callback_query_id=query["id"], text=text)

    def _fit(self, update: Json) -> tuple[bool, ...]:
        """How surely the update is for this place. Several may share a forum's General topic."""
        message = markup.message_of(update)
        user = (update.get("callback_query") or message).get("from", {})
        return (
            markup.chat_of(message) in self._known_as,
            markup.topic_of(message) == self._place.topic,
            self._place.topic is None,
            str(user.get("id")) in self.operators,
        )

    async def find_senders(self, heard: Callable[[Sender], None], report: Report) -> None:
        began, polls = time.time(), 0

        def on_poll(problem: Problem | None) -> None:
            nonlocal polls
            polls += problem is None
            report(problem)

        async for update in self._updates(on_poll):
            message = update.get("message", {})
            if not (message.get("text") and (user := message.get("from"))):
                continue
            # The first poll returns what was waiting. The date catches the rest of a long backlog.
            if polls > 1 and message["date"] >= began - BACKLOG_AGE:
                name, chat = markup.full_name(user), message["chat"]
                name += f" @{user['username']}" if user.get("username") else ""
                said = str(chat["id"]), message["text"], chat.get("title"), markup.topic_of(message)
                in_person = not (markup.unsafe(update, message) or user.get("is_bot"))
                heard(Sender(str(user["id"]), name, *said, chat["type"] == "private", in_person))

    def _follow_move(self, notice: Json) -> None:
        """Follows a group that became a supergroup, and returns to a topic that was reopened."""
        place = _Place(markup.chat_of(notice), notice.get("message_thread_id"))
        if place.chat == self._place.chat and notice.get("migrate_to_chat_id"):
            self._move(chat=notice["migrate_to_chat_id"])
        elif notice.get("migrate_from_chat_id") == self._place.chat:
            self._move(chat=place.chat)
        elif "forum_topic_reopened" in notice and place == self._configured:
            self._move(topic=place.topic)

    def _later(self, method: str, **params: Any) -> None:
        """Makes a call in the background, since its failure must not undo or delay a command."""

        async def attempt() -> None:
            with suppress(NotSent):
                await self._read(method, **params)

        task = asyncio.create_task(attempt())
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await self._api.close()
