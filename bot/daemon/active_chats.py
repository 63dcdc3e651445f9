"""The chats in use: their jobs, and exchanging them for others while the bot runs."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

from ...adapters.chats import Chat
from ...adapters.problems import Problem
from ...adapters.waiting import at_most
from ..commands.context import Bot
from ..engine.background import in_background
from ..frontends.chat.inbox_worker import InboxWorker
from ..paging import moving
from . import chat_health

DRAIN_WAIT = 3


async def close_all(chats: Sequence[Chat]) -> None:
    for chat in chats:
        await chat.close()


class ActiveChats:
    def __init__(self, bot: Bot, chats: list[Chat]) -> None:
        """`chats` is kept up to date, for its owner to close."""
        self._bot, self._chats = bot, chats
        self.inboxes: dict[str, InboxWorker] = {}
        self.sending, self.hearing = AsyncExitStack(), AsyncExitStack()

    async def start(self, places: moving.Places) -> None:
        bot, jobs = self._bot, []
        moving.follow(bot.engine, bot.pager, places)
        self.inboxes.clear()
        bot.listening.clear()
        for chat in self._chats:
            chat.on_detour = partial(moving.follow, bot.engine, bot.pager, places)
            self.inboxes[chat.name] = inbox = InboxWorker(bot, chat)
            report = partial(self._report, chat.name)
            jobs += [
                inbox.run,
                inbox.catch_up,
                partial(chat.listen, inbox.accept, report),
            ]
        workers = [worker.run for worker in bot.pager.workers.values()]
        await self.sending.enter_async_context(in_background(workers))
        await self.hearing.enter_async_context(in_background(jobs))

    def _report(self, chat: str, problem: Problem | None) -> None:
        chat_health.report(self._bot.listening, chat, problem)
        if problem is None:
            self.inboxes[chat].on_connected()

    async def exchange(self, chats: Sequence[Chat], places: moving.Places) -> None:
        """Pages that arise meanwhile wait in the outbox."""
        async with at_most(DRAIN_WAIT):
            for inbox in self.inboxes.values():
                await inbox.idle.wait()
        await self.hearing.aclose()
        await self.let_posts_end()
        await self.sending.aclose()
        retired, self._chats[:] = list(self._chats), chats
        self._bot.pager.use(chats)
        await self.start(places)
        await close_all(retired)

    async def let_posts_end(self) -> None:
        """And lets no other begin, so that stopping the couriers leaves no result unknown."""
        async with at_most(DRAIN_WAIT):
            for worker in self._bot.pager.workers.values():
                await worker.posting.acquire()
