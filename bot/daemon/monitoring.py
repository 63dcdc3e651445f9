"""The jobs that let others watch the bot. Each is imported only if the config asks for it."""

from collections.abc import Awaitable, Callable

from ..commands.context import Bot
from ..config.load import Config
from ..config.secrets import Secrets


def jobs(bot: Bot, config: Config, tokens: Secrets) -> list[Callable[[], Awaitable[None]]]:
    web, deadman = config.file.web, config.file.deadman
    if not (web or deadman):
        return []
    from ..commands.health import Health

    health, wanted = Health(bot), []
    if deadman:
        from .deadman import Deadman

        wanted.append(Deadman(deadman, tokens, health).run)
    if web:
        from ..frontends.web.server import Server

        wanted.append(Server(bot, web, health).run)
    return wanted
