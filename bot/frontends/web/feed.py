"""Keeps open pages current: changes are gathered, and only the parts that differ are sent."""

import asyncio
import time
from collections.abc import AsyncGenerator

from ....adapters.waiting import at_most
from ....supervisor.model.step import Step
from ...commands.context import Bot
from ...engine.engine import Listener
from ...engine.views import Json
from .parts import Parts
from .views import Wish, morning, thread

HEARTBEAT = 5  # it also brings what no step announces, such as a chat's trouble
GATHER = 0.2
MOST_OF_A_CORE = 0.05  # for all open pages together: paging comes first
MOST_OPEN = 32


class Feed(Listener):
    def __init__(self, bot: Bot, parts: Parts) -> None:
        self._bot, self._parts = bot, parts
        self._open: dict[asyncio.Event, str] = {}  # each page's alarm, and its view

    @property
    def full(self) -> bool:
        return len(self._open) >= MOST_OPEN

    def on_change(self, step: Step) -> None:
        # Nobody wakes before the transaction has ended, since nothing awaits inside one.
        self._parts.forget(step.watch.handle)
        for alarm, view in self._open.items():
            if view in ("board", step.watch.handle):
                alarm.set()

    def wake_all(self) -> None:
        for alarm in self._open:
            alarm.set()

    async def _view(self, wish: Wish, sent: dict[str, Json]) -> dict[str, Json]:
        if wish.view == "catalog":  # it asks for its own data, and needs only the heartbeat
            return {}
        self._parts.notice_links()
        if wish.view == "board":
            return await morning(self._bot, self._parts, wish, sent)
        return await thread(self._bot, self._parts, wish)

    async def updates(self, wish: Wish) -> AsyncGenerator[Json, None]:
        """The first holds everything. A slow reader just gets fewer: nothing queues for it."""
        alarm, sent = asyncio.Event(), {}
        self._open[alarm] = wish.view
        try:
            while True:
                alarm.clear()
                began = time.thread_time()
                view = await self._view(wish, sent)
                changed = {name: part for name, part in view.items() if sent.get(name) != part}
                gone, sent = [name for name in sent if name not in view], view
                cost = time.thread_time() - began
                yield {"now": self._bot.engine.clock.now(), "changed": changed, "gone": gone}
                rest = min(HEARTBEAT, max(GATHER, cost * len(self._open) / MOST_OF_A_CORE))
                await asyncio.sleep(rest)
                async with at_most(HEARTBEAT - rest):
                    await alarm.wait()
        finally:
            del self._open[alarm]
