"""Notices that the files have changed since a verdict. It looks only when there is a reason to."""

import asyncio
import logging
from collections.abc import Collection, Coroutine, Iterable
from typing import Any

from ...adapters.verifiers.verifier import Verifier
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...supervisor.watching.ended import Ended
from ...supervisor.watching.forgetting import last_active_at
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
        await self._look_in_each(self._folders(watches), wait)

    def _folders(self, watches: Iterable[Watch] | None = None, but: str = "") -> list[str]:
        """The folders that have a verdict, that of the latest first."""
        ended = self._engine.watches.ended() if watches is None else ()
        judged = self._judged(self._engine.watches.current() if watches is None else watches)
        found = [(e.active_at, e.cwd) for e in ended if self._is_judged(e) and e.handle != but]
        found += [(last_active_at(watch), watch.cwd) for watch in judged if watch.handle != but]
        return [*dict.fromkeys(folder for _, folder in sorted(found, reverse=True))]

    async def _look_in_each(self, folders: list[str], wait: float) -> None:
        folders = folders[:MOST_FOLDERS]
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

    def _is_judged(self, ended: Ended) -> bool:
        return bool(ended.judged_tree and ended.watched and ended.host in self._local_hosts)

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
        others = self._folders(but=ended.handle)
        if others and (root := await self._verifier.root(ended.cwd)):
            inside = f"{root.rstrip('/')}/"
            await self._look_in_each([f for f in others if f"{f}/".startswith(inside)], WAIT)

    async def _look_in(self, folder: str) -> None:
        async with self._slots:
            del self._waiting[folder]
            watches = self._engine.watches
            here = self._judged(w for w in watches.current() if w.cwd == folder)
            verdicts = [(watch, watch.judged) for watch in here]
            ended = [
                each for each in watches.ended() if each.cwd == folder and self._is_judged(each)
            ]
            tree = await self._verifier.tree(folder)
        if not tree:
            return
        for watch, verification in verdicts:
            if verification and watch.judged is verification:
                self._note(watch, tree != verification.tree)
        for each in ended:
            outdated = tree != each.judged_tree
            watch = watches.get(each.handle) if outdated != each.outdated else None
            if watch and watch.judged and watch.judged.tree == each.judged_tree:
                self._note(watch, outdated)

    def _note(self, watch: Watch, outdated: bool) -> None:
        if outdated != watch.work.outdated:
            with self._engine.step(watch):
                watch.work.outdated = outdated
