"""Says in the chats what no page can, since a page is stored first."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...adapters.chats import Chat, MaybeSent, NotSent, Unsendable
from ...adapters.messages import Card, Outgoing, Section
from ...templates.words import say
from ..engine import full_disk

EVERY = 3600
RETRY = 30


async def post(chat: Chat, title: str, advice: str) -> None:
    card = Card((Section(say(title), "title"), Section(say(advice))))
    await chat.post(Outgoing(f"alarm-{secrets.token_hex(8)}", card, is_page=True))


class FullDiskAlarm:
    def __init__(self, chats: Callable[[], Sequence[Chat]]) -> None:
        self._chats = chats
        self._quiet_until: dict[str, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def hear(self, error: BaseException) -> None:
        now = time.monotonic()
        for chat in self._chats() if full_disk.is_the_cause(error) else ():
            if now >= self._quiet_until.get(chat.name, 0):
                self._quiet_until[chat.name] = now + EVERY
                self._tasks.add(task := asyncio.create_task(self._tell(chat)))
                task.add_done_callback(self._tasks.discard)

    async def _tell(self, chat: Chat) -> None:
        try:
            with suppress(MaybeSent, Unsendable):
                await post(chat, "full_disk.title", "full_disk.advice")
        except NotSent:
            self._quiet_until[chat.name] = time.monotonic() + RETRY
