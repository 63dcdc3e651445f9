"""From a config's table to a connection that is made again whenever it breaks."""

import asyncio
import logging
import os
import ssl
from collections.abc import Awaitable, Callable

from ...adapters.fleet import keys
from ...adapters.fleet.link import Broker, Link, LinkDown, NobodyListens, connected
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
    attend: Callable[[Link, asyncio.TaskGroup], Awaitable[None]],
    lost: Callable[[Problem], None],
) -> None:
    """What `attend` starts in the group ends with the connection."""
    backoff, told = Backoff(longest=2), None
    while True:
        problem = Problem("broker_down", broker.url)
        try:
            async with connected(broker) as link, asyncio.TaskGroup() as tasks:
                await attend(link, tasks)
                log.info("Connected to %s", broker.url)
                backoff.reset()
                told = None
                await link.until_lost()
        except* LinkDown as errors:
            problem = next(e.problem for e in errors.exceptions if isinstance(e, LinkDown))
        except* (TimeoutError, NobodyListens):
            pass
        except* Exception:
            log.exception("The link to the fleet failed; reconnecting")
        if problem != told:
            log.warning("fleet: %s", (told := problem).explanation)
        lost(problem)
        await asyncio.sleep(backoff.next())
