"""Answers a command while no daemon runs. It takes the usual path, without the lease."""

import asyncio
import signal
import threading
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from typing import Any

from ...adapters.store.lease import Lease, LeaseHeld
from ...supervisor.model.verbs import Verb
from ..commands.context import Bot
from ..config.load import Config
from ..config.secrets import Secrets
from ..engine import agents
from ..engine.changes import Changes
from ..engine.clock import Clock
from ..engine.state import open_engine
from ..paging.pager import Pager
from . import parts
from .control_server import answer, refusing


def answer_offline(config: Config, arguments: list[str]) -> dict[str, Any]:
    tokens = Secrets(config.path)  # reading them keeps them out of what is printed
    engine = open_engine(config, Clock(), Lease(config.state_dir))
    with closing(engine.store.db), ExitStack() as stack:
        pager, catalog = Pager(engine, []), agents.catalog(config, tokens)
        verb, _ = Verb.of(arguments)
        of_nodes = verb in (Verb.NODES, Verb.SESSIONS)
        gateway = parts.gateway(config, tokens, engine, pager, catalog) if of_nodes else None
        bot = Bot(engine, pager, catalog, Changes(engine), gateway=gateway)
        if verb is Verb.QUEUE_ADD:  # a task can wait for the bot to start
            with suppress(LeaseHeld):
                engine.lease.acquire()
                stack.callback(engine.lease.release)
            bot.worktrees = parts.worktrees(config, parts.verifier(config))
        try:
            return asyncio.run(_answer(bot, arguments, visits=verb is Verb.SESSIONS))
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None


async def _answer(bot: Bot, arguments: list[str], visits: bool) -> dict[str, Any]:
    if threading.current_thread() is threading.main_thread():
        # Unwind first, so that the catalog's servers end with us.
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, task.cancel)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(bot.catalog.close)
        if visits and bot.gateway:
            await stack.enter_async_context(bot.gateway.visiting())
        routes = {"board": refusing("not_running")}
        return await answer(bot, arguments, routes, asyncio.StreamReader())
