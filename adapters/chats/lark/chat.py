"""Lark and Feishu: the HTTP API for sending, and the long connection for receiving.

The vendor's SDK, lark-oapi 1.7.5, is not used. Importing it takes 2.5 s and 140 MiB, and its client
blocks on a global event loop, cannot be stopped, and logs the connection's ticket.
"""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ....templates.words import say
from ...messages import Card, Incoming, Outgoing
from ...problems import Problem
from ...waiting import Backoff
from .. import Accept, Chat, Json, Lookup, MaybeSent, NotSent, Report, Unsendable, repeatable
from . import markup
from .api import Api, BadCard
from .link import Link

log = logging.getLogger(__name__)

UUID_LASTS = 55 * 60  # Lark posts one message for a `uuid` in an hour
STEADY = 10  # seconds; after a shorter connection, the pause before the next one still grows
MOST_REMEMBERED = 2000
MOST_OTHER_CHATS = 20


class _Seen(NamedTuple):
    at: float  # by Lark's clock
    ours: bool


def _whom_to_try(everyone: frozenset[str]) -> list[frozenset[str]]:
    """The sets of people to try mentioning: all, all but one, each alone, and nobody."""
    singles = [frozenset({user}) for user in sorted(everyone)]
    choices = [everyone, *(everyone - one for one in singles), *singles, frozenset[str]()]
    return sorted(dict.fromkeys(choices), key=len, reverse=True)


class Lark(Chat):
    command_prefix = "/"

    def __init__(self, app_id: str, app_secret: str, api_url: str, chat_id: str) -> None:
        self._api, self._chat = Api(app_id, app_secret, api_url), chat_id
        # Lark's ids have no order, and a reply does not say whose message it answers.
        self._seen: dict[str, _Seen] = {}
        self._other_chats: set[str] = set()
        self._choice = 0  # an index into `_whom_to_try`, kept when a rate limit interrupts

    async def _identify(self) -> str:
        match await self._api.read("bot/v3/info"):
            case {"bot": {"open_id": str(bot)}} if bot:
                return bot
        raise NotSent(Problem("lark_bot", "it has no id"))

    async def check(self, thorough: bool = False) -> list[Problem]:
        try:
            await self._identify()
            await self._api.endpoint()
            if thorough:
                answer = await self._api.read(f"im/v1/chats/{self._chat}/members/is_in_chat")
                if not (answer.get("data") or {}).get("is_in_chat"):
                    return [Problem("lark_chat", "not a member")]
        except NotSent as refusal:
            return [refusal.problem]
        return []

    def _remember(self, ref: str, seen: _Seen) -> None:
        self._seen[ref] = seen
        if len(self._seen) > MOST_REMEMBERED:
            del self._seen[next(iter(self._seen))]

    def follows(self, ref: str, other: str) -> bool:
        first, second = self._seen.get(ref), self._seen.get(other)
        return bool(first and second and first.at >= second.at)

    # ---- sending ----

    async def post(self, message: Outgoing) -> str:
        # A repeat may hold other pages than the first try, so it must not be taken for that one.
        uuid = hashlib.sha256(f"{message.key} {message.repeat}".encode()).hexdigest()[:40]
        body = {"msg_type": "interactive", "uuid": uuid}
        chat, _, parent = (message.reply_to or "").partition(":")
        if chat == self._chat:
            path = f"im/v1/messages/{parent}/reply"
        else:
            path, body["receive_id"] = "im/v1/messages?receive_id_type=chat_id", self._chat
        match await self._write("POST", path, body, message.card, message.mentions):
            case {"data": {"message_id": str(posted)} as data}:
                ref, at = f"{self._chat}:{posted}", str(data.get("create_time"))
                if at.isdecimal():
                    self._remember(ref, _Seen(int(at) / 1000, ours=True))
                return ref
        raise MaybeSent("no message id")

    async def edit(self, ref: str, card: Card, mentions: Sequence[str] = ()) -> None:
        chat, _, message = ref.partition(":")
        if chat != self._chat:
            raise Unsendable("it was posted in another chat")
        await self._write("PATCH", f"im/v1/messages/{message}", {}, card, mentions)

    async def pin(self, ref: str) -> None:
        await self._api.call("POST", "im/v1/pins", {"message_id": ref.partition(":")[2]})

    async def _write(
        self, method: str, path: str, body: Json, card: Card, mentions: Sequence[str]
    ) -> Json:
        """Lark refuses a whole card for one id that it cannot resolve, and does not say which."""
        choices = _whom_to_try(frozenset(mentions))
        while True:
            mentioned = choices[min(self._choice, len(choices) - 1)]
            content = markup.content(card, sorted(mentioned))
            try:
                answer = await self._api.call(method, path, body | {"content": content})
            except BadCard:
                self._choice = self._choice + 1 if mentioned else 0
                if not mentioned:
                    raise
            else:
                self._choice = 0
                if left_out := ", ".join(sorted(choices[0] - mentioned)):
                    log.warning("lark: could not mention %s; check `operators`", left_out)
                return answer

    async def find(self, message: Outgoing, since: float) -> str | Lookup:
        """Sends it again under its `uuid`: Lark names the first copy, or else posts this one."""
        if time.time() - since <= UUID_LASTS:
            # If it is refused, the first try may still have gone out in a simpler form.
            with repeatable(), suppress(Unsendable):
                return await self.post(message)
        return Lookup.CANNOT_TELL

    async def probe(self) -> None:
        await self._identify()

    # ---- receiving ----

    async def listen(self, accept: Accept, report: Report) -> None:
        backoff = Backoff(longest=5)
        while True:
            started = time.monotonic()
            try:
                handle = partial(self._receive, accept, await self._identify())
                await Link(self._api, handle).hold(on_open=lambda: report(None))
            except NotSent as refusal:
                report(refusal.problem)
                await asyncio.sleep(refusal.retry_after or backoff.next())
            else:
                if time.monotonic() - started > STEADY:
                    backoff.reset()
                await asyncio.sleep(backoff.next())

    def _receive(self, accept: Accept, bot: str, event: bytes) -> Json | None:
        try:
            heard = markup.read_event(json.loads(event), bot)
        except (AttributeError, LookupError, TypeError, ValueError):
            log.warning("lark: skipped an event that could not be read")
            return None
        if heard is None:
            return None
        chat, message = heard
        for place, take in ((self, accept), *self.others):
            if chat == place._chat:
                private = take(place._with_parent(message))
                break
        else:
            private = self._elsewhere(chat, message)
        if private and message.button is not None:
            return {"toast": {"type": "error", "content": private}}
        return None

    def _with_parent(self, message: Incoming) -> Incoming:
        if message.ref and message.button is None:
            self._remember(message.ref, _Seen(message.typed_at, ours=False))
        parent = self._seen.get(message.reply_to or "")
        return replace(message, to_bot=parent is None or parent.ours)

    def _elsewhere(self, chat: str, message: Incoming) -> str:
        """The log line is how a person learns the ids for the config."""
        known = self._other_chats
        if message.addressed and chat not in known and len(known) < MOST_OTHER_CHATS:
            known.add(chat)
            log.warning("lark: ignored %s in %s, which is not `chat_id`", message.user, chat)
        return say("refusals.wrong_channel")

    async def close(self) -> None:
        await self._api.session.close()
