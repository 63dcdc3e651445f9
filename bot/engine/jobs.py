"""Runs the slow job that a watch waits for. No job is stored, so a restart runs it again."""

import asyncio
import logging
from abc import abstractmethod
from typing import Generic, TypeVar

from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from .engine import Engine, Listener

log = logging.getLogger(__name__)

RETRY = 5

Job = TypeVar("Job")


class Jobs(Listener, Generic[Job]):
    """Runs at most one job for each watch, and cancels it once the watch no longer wants it."""

    _never_cancelled: tuple[type, ...] = ()

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._jobs: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped = False

    @abstractmethod
    def _wanted(self, step: Step) -> Job | None: ...

    @abstractmethod
    async def _work(self, watch: Watch, job: Job) -> None: ...

    async def stop(self) -> None:
        self._stopped = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def on_step(self, step: Step) -> None:
        watch, job = step.watch, self._wanted(step)
        # Even if none is wanted or running: an earlier step of this transaction may start one.
        self._engine.store.db.on_commit(lambda: self._assign(watch, job))

    def _assign(self, watch: Watch, job: Job | None) -> None:
        current, task = self._jobs.get(watch.handle, (None, None))
        another = task is not asyncio.current_task()  # or the job itself has taken this step
        must_finish = another and isinstance(current, self._never_cancelled)
        if self._stopped or job == current or must_finish:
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
                return await self._work(watch, job)
            except Exception:
                log.exception("Could not inspect %s; trying again", watch.handle)
                await asyncio.sleep(RETRY)
