"""Lets a TUI in through the control socket. What serves it is loaded when the first one asks."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...commands.context import Bot, Reply


@contextmanager
def open_to_tuis(bot: Bot) -> Iterator[None]:
    service = None

    async def answer(arguments: list[str]) -> Reply:
        nonlocal service
        from .service import Service

        service = service or Service(bot)
        return await service.answer(arguments)

    bot.local_verbs["tui"] = answer
    try:
        yield
    finally:
        del bot.local_verbs["tui"]
        if service:
            service.changes.close()
