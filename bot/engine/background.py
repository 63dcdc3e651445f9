"""The daemon's long-running parts."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

log = logging.getLogger(__name__)

RESTART_PAUSE = 2


@asynccontextmanager
async def in_background(jobs: Sequence[Callable[[], Awaitable[None]]]) -> AsyncIterator[None]:
    """A job that fails is started again, and takes no other down with it."""

    async def keep_running(job: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await job()
            except Exception:
                log.exception("A part of the bot failed; starting it again")
                await asyncio.sleep(RESTART_PAUSE)

    tasks = [asyncio.create_task(keep_running(job)) for job in jobs]
    try:
        yield
    finally:
        # A library that is cancelled mid-call can swallow it, so cancel until all have ended.
        while alive := [task for task in tasks if task.cancel()]:
            await asyncio.wait(alive, timeout=1)
