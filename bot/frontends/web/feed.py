"""Keeps open pages current: changes are gathered, and only the parts that differ are sent."""

import asyncio
import time
from collections.abc import AsyncGenerator

from ....adapters.waiting import at_most
from ...commands.context import Bot
from ...engine.views import Json
from ...paging.quoting import Viewer
from .parts import Parts
from .views import Wish, morning, thread

HEARTBEAT = 5  # it also brings what no step announces, such as a chat's trouble
GATHER = 0.2
MOST_OF_A_CORE = 0.05  # for all open pages together: paging comes first
MOST_OPEN = 32


class Feed:
    def __init__(self, bot: Bot, viewer: Viewer) -> None:
        self._bot, self._parts = bot, Parts(bot.engine, viewer)
        self._cursor = ""  # the changes that `_parts` has been told of
        self.open = 0

    async def _view(self, wish: Wish, sent: dict[str, Json]) -> dict[str, Json]:
        if wish.view == "catalog":  # it asks for its own data, and needs only the heartbeat
            return {}
        changed, self._cursor = self._bot.changes.since(self._cursor), self._bot.changes.cursor
        if changed is None:
            self._parts = Parts(self._bot.engine, self._parts.viewer)
        for handle in changed or ():
            self._parts.forget(handle)
        if wish.view == "board":
            return await morning(self._bot, self._parts, wish, sent)
        return await thread(self._bot, self._parts, wish)

    async def updates(self, wish: Wish) -> AsyncGenerator[Json, None]:
        """Yields the whole view, then what changes. A slow client just gets fewer updates."""
        changes, sent = self._bot.changes, {}
        shown = self._bot.engine.watches if wish.view == "board" else {wish.view}
        self.open += 1
        try:
            await self._bot.look_at_verdicts()
            while True:
                cursor, began = changes.cursor, time.thread_time()
                view = await self._view(wish, sent)
                changed = {name: part for name, part in view.items() if sent.get(name) != part}
                gone, sent = [name for name in sent if name not in view], view
                cost = time.thread_time() - began
                yield {"now": self._bot.engine.clock.now(), "changed": changed, "gone": gone}
                rest = min(HEARTBEAT, max(GATHER, cost * self.open / MOST_OF_A_CORE))
                await asyncio.sleep(rest)
                async with at_most(HEARTBEAT - rest):
                    await changes.wait_for(shown, cursor)
        finally:
            self.open -= 1
