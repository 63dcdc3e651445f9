"""Runs the slow job that a watch wants, for as long as it wants it.

Nothing here is stored: a change of mind cancels the job, and a restart runs it again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from .engine import Engine, Listener

log = logging.getLogger(__name__)

RETRY = 5

Job = TypeVar("Job")


class Jobs(Listener, Generic[Job]):
    def __init__(
        self,
        engine: Engine,
        wanted: Callable[[Step], Job | None],
        work: Callable[[Watch, Job], Awaitable[None]],
        runs_to_its_end: Callable[[Job], bool] = lambda job: False,
    ) -> None:
        self._engine, self._job_for, self._run = engine, wanted, work
        self._runs_to_its_end = runs_to_its_end
        self._jobs: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped = False

    async def stop(self) -> None:
        self._stopped = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def on_step(self, step: Step) -> None:
        watch, job = step.watch, self._job_for(step)
        # Also with no job yet: an earlier step of this transaction may be about to start one.
        self._engine.store.db.on_commit(lambda: self._assign(watch, job))

    def _assign(self, watch: Watch, job: Job | None) -> None:
        current, task = self._jobs.get(watch.handle, (None, None))
        another = task is not asyncio.current_task()
        if (
            self._stopped
            or job == current
            or (current and another and self._runs_to_its_end(current))
        ):
            return
        self._jobs.pop(watch.handle, None)
        if task and another:
            task.cancel()
        if job:
            task = asyncio.create_task(self._keep_trying(watch, job))
            self._jobs[watch.handle] = job, task
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _keep_trying(self, watch: Watch, job: Job) -> None:
        while True:
            try:
                return await self._run(watch, job)
            except Exception:
                log.exception("Could not inspect %s; trying again", watch.handle)
                await asyncio.sleep(RETRY)
