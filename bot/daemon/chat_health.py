"""What is wrong with a chat: at the start, and while it is listened to."""

import asyncio
import logging
from collections.abc import Sequence

from ...adapters.chats import Chat
from ...adapters.problems import Problem
from ...adapters.waiting import at_most

log = logging.getLogger(__name__)

CHECK_WAIT = 5


async def fatal_problems(chats: Sequence[Chat]) -> list[str]:
    """A wrong token stops the start. A chat that is merely down or slow does not."""

    async def problems_of(chat: Chat) -> list[Problem]:
        found = [] if chat.operators else [Problem("no_operators")]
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


def report(listening: dict[str, Problem | None], chat: str, problem: Problem | None) -> None:
    before = listening.get(chat)
    if problem and (before is None or before.name != problem.name):
        log.warning("%s: %s", chat, problem.explanation)
    elif before and not problem:
        log.info("%s: connected again", chat)
    listening[chat] = problem
