"""`run` and `node`: the daemon's process, from its signals to what it says when it cannot go on."""

import asyncio
import itertools
import logging
import os
import signal
from contextlib import suppress
from functools import partial

from ...adapters.store import damage
from ...templates.words import say
from ..config.load import Config
from ..config.secrets import KeyringError, Secrets
from ..engine.background import in_background, unless
from ..engine.state import Damaged
from . import damaged_state
from .wiring import CannotRun, running

log = logging.getLogger(__name__)

KEYRING_RETRY = 60


async def run(config: Config, as_node: bool = False) -> None:
    loop, stop, reload = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    terminals = list(filter(os.isatty, (0, 1, 2)))

    def hang_up() -> None:
        """Reloads, unless the signal comes from a closed terminal, which must stop the bot."""
        (reload if all(map(os.isatty, terminals)) else stop).set()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    loop.add_signal_handler(signal.SIGHUP, hang_up)
    # systemd may start us before a login unlocks the keyring, and would soon give up on us.
    if "INVOCATION_ID" in os.environ and not terminals:
        await unless(stop.wait(), _until_tokens_are_readable(config))
    if stop.is_set():
        return
    try:
        await _run(config, as_node, stop, reload)
    except Damaged:
        if not as_node:  # a node's gateway pages that it is offline
            log.error("%s", say("problems.damaged_title"))
            stop.clear()
            await unless(stop.wait(), damaged_state.tell_chats(config))
        raise
    log.info("Stopped")


async def _until_tokens_are_readable(config: Config) -> None:
    for tries in itertools.count():
        try:
            await asyncio.to_thread(Secrets(config.path).fetch, config.file.secrets)
            return
        except KeyringError as error:
            if not tries:
                log.error("%s", say("tokens.waiting", problem=error))
        await asyncio.sleep(min(2**tries, KEYRING_RETRY))  # each try may bring up a dialog


async def _run(config: Config, as_node: bool, stop: asyncio.Event, reload: asyncio.Event) -> None:
    found = None
    try:
        async with (
            running(config, stop=stop, as_node=as_node) as daemon,
            in_background([partial(daemon.reloader.on, reload)]),
        ):
            engine = daemon.bot.engine
            with suppress(OSError):
                (config.state_dir / damaged_state.TOLD).unlink()
            found = await unless(stop.wait(), damaged_state.until_damaged(engine.store.db))
            if not engine.lease.held():
                raise CannotRun(say("problems.lease_lost", state_dir=config.state_dir))
    except Exception as error:  # a stop writes to the state too
        if not damage.is_the_cause(error):
            raise
        found = found or error
    if found:
        raise Damaged(say("problems.damaged_state", state_dir=config.state_dir, error=found))
