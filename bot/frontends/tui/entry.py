"""Answers the TUIs on the control socket. What serves them is loaded when the first one asks."""

from ...commands.context import Bot, Reply


class Tuis:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._service = bot, None

    async def answer(self, words: list[str]) -> Reply:
        from .service import Service

        self._service = self._service or Service(self._bot)
        return await self._service.answer(words)

    def close(self) -> None:
        if self._service:
            self._service.poll.close()
