"""Checks the configured chats, runs their workers, and exchanges them at a reload."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import TypeVar

from ...adapters.chats import Chat
from ...adapters.problems import Problem
from ...adapters.waiting import at_most
from ..commands.context import Bot
from ..engine.background import in_background
from ..frontends.chat import InboxWorker
from ..paging import moving

log = logging.getLogger(__name__)

CHECK_WAIT = 5
DRAIN_WAIT = 3

T = TypeVar("T")


async def fatal_problems(chats: Sequence[Chat]) -> list[str]:
    """Returns what must stop a start, such as a wrong token. A chat that is down is only logged."""

    async def problems_of(chat: Chat) -> list[Problem]:
        found = [Problem("no_operators")] if chat.takes_commands and not chat.operators else []
        async with at_most(CHECK_WAIT):
            found += await chat.check()
        return found

    fatal = []
    for chat, problems in zip(chats, await asyncio.gather(*map(problems_of, chats)), strict=True):
        for problem in problems:
            text = problem.explanation
            if problem.fatal:
                fatal.append(text)
            else:
                log.warning("%s: %s", chat.name, text)
    return fatal


async def close_all(chats: Sequence[Chat]) -> None:
    for chat in chats:
        await chat.close()


class ActiveChats:
    def __init__(self, bot: Bot, chats: list[Chat]) -> None:
        """The list `chats` is changed in place at a reload, so that its owner can close them."""
        self._bot, self._chats = bot, chats
        self.inboxes: dict[str, InboxWorker] = {}
        self._sending, self.listening = AsyncExitStack(), AsyncExitStack()

    async def start(self, places: moving.Places) -> None:
        bot, jobs, self._places = self._bot, [], places
        moving.follow(bot.engine, bot.pager, places)
        self.inboxes.clear()
        bot.listening.clear()
        for chat in self._chats:
            chat.on_detour = partial(moving.follow, bot.engine, bot.pager, places)
            self.inboxes[chat.name] = inbox = InboxWorker(bot, chat)
            jobs += [inbox.run, inbox.catch_up]
        for chat in (chat for chat in self._chats if chat.main is None):
            chat.others = [(c, self.inboxes[c.name].accept) for c in self._chats if c.main is chat]
            accept, report = self.inboxes[chat.name].accept, partial(self._report, chat)
            jobs.append(partial(chat.listen, accept, report))
        workers = [worker.run for worker in bot.pager.workers.values()]
        await self._sending.enter_async_context(in_background(workers))
        await self.listening.enter_async_context(in_background(jobs))

    def _report(self, main: Chat, problem: Problem | None) -> None:
        chat = main.name
        before, self._bot.listening[chat] = self._bot.listening.get(chat), problem
        if problem and (before is None or before.name != problem.name):
            log.warning("%s: %s", chat, problem.explanation)
        elif before and not problem:
            log.info("%s: connected again", chat)
        if problem is None:
            for each in (main, *(other for other, _ in main.others)):
                self.inboxes[each.name].on_connected()

    async def exchange(
        self, chats: Sequence[Chat], places: moving.Places, apply: Callable[[], T]
    ) -> T:
        """Replaces the running chats. Pages that arise meanwhile wait in the outbox.

        `apply` changes the rules at the same moment, so that no rule names a chat that is absent.
        """
        async with at_most(DRAIN_WAIT):
            for inbox in self.inboxes.values():
                await inbox.idle.wait()
        await self.listening.aclose()
        await self.stop_sending()
        self._bot.pager.use(chats)
        try:
            result = apply()
        except Exception:
            self._bot.pager.use(self._chats)
            await self.start(self._places)
            raise
        retired, self._chats[:] = list(self._chats), chats
        await self.start(places)
        await close_all(retired)
        return result

    async def stop_sending(self) -> None:
        """Lets the posts that are under way end first, so that no result is left unknown."""
        async with at_most(DRAIN_WAIT):
            for worker in self._bot.pager.workers.values():
                await worker.posting.acquire()
        await self._sending.aclose()
