"""Connects to the configured broker, and connects again whenever the connection breaks."""

import asyncio
import logging
import os
import ssl
from collections.abc import Awaitable, Callable

from ...adapters.fleet import keys
from ...adapters.fleet.connection import Broker, BrokerDown, Connection, NobodyListens, connected
from ...adapters.problems import Problem
from ...adapters.waiting import Backoff
from ...templates.words import say
from ..config.files import ConfigError
from ..config.fleet import LinkTable
from ..config.load import Config

log = logging.getLogger(__name__)


def broker_of(config: Config, table: LinkTable, user: str, key: str) -> Broker:
    authority = table.ca and config.path.parent / os.path.expanduser(table.ca)
    try:
        trust = ssl.create_default_context(cafile=authority or None)
    except OSError as error:
        raise ConfigError(say("fleet.bad_authority", path=authority, error=error)) from None
    return Broker(table.url, user, keys.password(key), trust)


async def stay_connected(
    broker: Broker,
    on_connected: Callable[[Connection, asyncio.TaskGroup], Awaitable[None]],
    on_lost: Callable[[Problem], None],
) -> None:
    """The tasks that `on_connected` starts in the group end with the connection."""
    backoff, logged = Backoff(longest=2), None
    while True:
        problem = Problem("broker_down", broker.url)
        try:
            async with connected(broker) as connection, asyncio.TaskGroup() as tasks:
                await on_connected(connection, tasks)
                log.info("Connected to %s", broker.url)
                backoff.reset()
                logged = None
                await connection.until_lost()
        except* BrokerDown as errors:
            problem = next(e.problem for e in errors.exceptions if isinstance(e, BrokerDown))
        except* (TimeoutError, NobodyListens):
            pass
        except* Exception:
            log.exception("The link to the fleet failed; reconnecting")
        if problem != logged:
            log.warning("fleet: %s", (logged := problem).explanation)
        on_lost(problem)
        await asyncio.sleep(backoff.next())
