"""Notices that the files have changed since a verdict. It looks only when there is a reason to."""

import asyncio
import logging
from collections.abc import Collection, Coroutine, Iterable
from typing import Any

from ...adapters.verifiers.verifier import Verifier
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from .engine import Engine, Listener

log = logging.getLogger(__name__)

WAIT = 0.3  # a look that takes longer goes on, and shows in the next report
MOST_FOLDERS = 50


class OutdatedVerdicts(Listener):
    def __init__(self, engine: Engine, verifier: Verifier, local_hosts: Collection[str]) -> None:
        self._engine, self._verifier, self._local_hosts = engine, verifier, local_hosts
        self._running: set[str] = set()  # the handles of threads in mid-turn
        self._waiting: dict[str, asyncio.Task[None]] = {}  # by folder: looks that have not begun
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(2)
        self._stopped = False

    async def look(self, watches: Iterable[Watch] | None = None, wait: float = WAIT) -> None:
        """Compares the latest verdicts' trees with the files, for someone who is about to read."""
        judged = self._judged(self._engine.watches.values() if watches is None else watches)
        judged.sort(key=lambda watch: (watch.turn and watch.turn.ended_at) or 0, reverse=True)
        folders = [*dict.fromkeys(watch.cwd for watch in judged)][:MOST_FOLDERS]
        if folders and not self._stopped:
            for folder in folders:
                if folder not in self._waiting:
                    self._waiting[folder] = self._start(self._look_in(folder))
            await asyncio.wait([self._waiting[folder] for folder in folders], timeout=wait)

    def on_step(self, step: Step) -> None:
        watch = step.watch
        if watch.running and watch.host in self._local_hosts:
            self._running.add(watch.handle)
        elif watch.handle in self._running:
            self._running.remove(watch.handle)
            if not self._stopped:
                self._start(self._look_beside(watch))

    async def stop(self) -> None:
        self._stopped = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _judged(self, watches: Iterable[Watch]) -> list[Watch]:
        return [w for w in watches if w.judged and w.watched and w.host in self._local_hosts]

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("Could not compare a verdict with the files", exc_info=error)

    async def _look_beside(self, ended: Watch) -> None:
        others = self._judged(w for w in self._engine.watches.values() if w is not ended)
        if others and (root := await self._verifier.root(ended.cwd)):
            await self.look(w for w in others if f"{w.cwd}/".startswith(f"{root.rstrip('/')}/"))

    async def _look_in(self, folder: str) -> None:
        async with self._slots:
            del self._waiting[folder]
            here = self._judged(w for w in self._engine.watches.values() if w.cwd == folder)
            verdicts = [(watch, watch.judged) for watch in here]
            tree = await self._verifier.tree(folder)
        for watch, verification in verdicts:
            if tree and verification and watch.judged is verification:
                outdated = tree != verification.tree
                if outdated != watch.work.outdated:
                    with self._engine.step(watch):
                        watch.work.outdated = outdated
