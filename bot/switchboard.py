"""The chats in use: their jobs, and exchanging them for others while the bot runs."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

from ..adapters.chats import Chat
from ..adapters.problems import Problem
from . import chat_health
from .background import in_background
from .commands.context import Bot
from .commands.reception import Reception
from .paging import moving

DRAIN_WAIT = 3


async def close_all(chats: Sequence[Chat]) -> None:
    for chat in chats:
        await chat.close()


class Switchboard:
    def __init__(self, bot: Bot, chats: list[Chat]) -> None:
        """`chats` is kept up to date, for its owner to close."""
        self._bot, self._chats = bot, chats
        self.receptions: dict[str, Reception] = {}
        self.sending, self.hearing = AsyncExitStack(), AsyncExitStack()

    async def start(self, places: moving.Places) -> None:
        bot, jobs = self._bot, []
        moving.follow(bot.engine, bot.pager, places)
        self.receptions.clear()
        bot.listening.clear()
        for chat in self._chats:
            chat.on_detour = partial(moving.follow, bot.engine, bot.pager, places)
            self.receptions[chat.name] = reception = Reception(bot, chat)
            report = partial(self._report, chat.name)
            jobs += [
                reception.run,
                reception.catch_up,
                partial(chat.listen, reception.accept, report),
            ]
        couriers = [courier.run for courier in bot.pager.couriers.values()]
        await self.sending.enter_async_context(in_background(couriers))
        await self.hearing.enter_async_context(in_background(jobs))

    def _report(self, chat: str, problem: Problem | None) -> None:
        chat_health.report(self._bot.listening, chat, problem)
        if problem is None:
            self.receptions[chat].on_connected()

    async def exchange(self, chats: Sequence[Chat], places: moving.Places) -> None:
        """Pages that arise meanwhile wait in the outbox."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_WAIT):
                for reception in self.receptions.values():
                    await reception.idle.wait()
        await self.hearing.aclose()
        await self.let_posts_end()
        await self.sending.aclose()
        retired, self._chats[:] = list(self._chats), chats
        self._bot.pager.use(chats)
        await self.start(places)
        await close_all(retired)

    async def let_posts_end(self) -> None:
        """And lets no other begin, so that stopping the couriers leaves no result unknown."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_WAIT):
                for courier in self._bot.pager.couriers.values():
                    await courier.posting.acquire()
