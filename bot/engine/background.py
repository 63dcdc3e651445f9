"""Runs the daemon's long-running parts, and work that may be cut short."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

log = logging.getLogger(__name__)

RESTART_PAUSE = 2

T = TypeVar("T")


@asynccontextmanager
async def in_background(jobs: Sequence[Callable[[], Awaitable[None]]]) -> AsyncIterator[None]:
    """Runs the jobs while the block lasts. One that fails is restarted, and affects no other."""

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


async def unless(interruption: Coroutine[Any, Any, Any], work: Coroutine[Any, Any, T]) -> T | None:
    """Returns the result of `work`, or cancels it and returns None if `interruption` ends first."""
    working, interrupting = asyncio.create_task(work), asyncio.create_task(interruption)
    try:
        await asyncio.wait([working, interrupting], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        working.cancel()
        interrupting.cancel()
