"""Commands while no daemon runs: the same path, without the lease."""

import asyncio
from contextlib import closing
from typing import Any

from ..adapters.store.lease import Lease
from . import wiring
from .clock import Clock
from .commands.context import Bot
from .commands.local import answer_local
from .config.load import Config
from .config.secrets import Secrets
from .engine import Engine
from .paging.pager import Pager


def answer_offline(config: Config, arguments: list[str]) -> dict[str, Any]:
    tokens = Secrets(config.env_file)  # reading them keeps them out of what is printed
    store = wiring.open_store(config)
    with closing(store.db):
        engine = Engine(store, config.policy, Clock(), Lease(config.state_dir))
        bot = Bot(engine, Pager(engine, []), catalog=wiring.catalog(config, tokens))
        return asyncio.run(_answer(bot, arguments))


async def _answer(bot: Bot, arguments: list[str]) -> dict[str, Any]:
    try:
        return await answer_local(bot, arguments)
    finally:
        await bot.catalog.close()
