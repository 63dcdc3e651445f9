"""Does the slow work that watches wait for: baselines, the judge, and the verifier.

Nothing here is stored. A job runs for as long as its watch wants it, so a new turn cancels it
and a restart runs it again.
"""

import asyncio
import logging
import time
from collections.abc import Collection
from pathlib import PurePath
from typing import TYPE_CHECKING

from ..adapters.verifiers.verifier import Verifier
from ..supervisor import checkpoints
from ..supervisor.checkpoints import Job, Probe, TakeBaseline, Verify
from ..supervisor.course import Phase
from ..supervisor.evidence import Baseline, Finding, Issue, Verification
from ..supervisor.reading.reader import doubtful, with_label
from ..supervisor.step import Step
from ..supervisor.vocabulary import Verdict
from ..supervisor.watch import Watch
from .engine import Engine

if TYPE_CHECKING:
    from ..adapters.judge import Judge

log = logging.getLogger(__name__)

EVENT_LAG = 0.05  # the time that word of a command may take to reach us
RETRY = 5


class Inspector:
    def __init__(
        self,
        engine: Engine,
        verifier: Verifier,
        judge: "Judge | None",
        local_hosts: Collection[str],
    ) -> None:
        self._engine, self._verifier, self._judge = engine, verifier, judge
        self._local_hosts = local_hosts
        self._jobs: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._someone_rested = asyncio.Event()
        engine.followers.append(self._follow)

    async def tree(self, watch: Watch) -> str | None:
        return await self._verifier.tree(watch.cwd) if watch.host in self._local_hosts else None

    async def stop(self) -> None:
        self._engine.followers.remove(self._follow)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _follow(self, step: Step) -> None:
        watch, job = step.watch, checkpoints.wanted_job(step)
        if not _at_work(watch):
            self._someone_rested.set()
        if job or watch.handle in self._jobs:
            self._engine.store.db.on_commit(lambda: self._assign(watch, job))

    def _assign(self, watch: Watch, job: Job | None) -> None:
        current, task = self._jobs.get(watch.handle, (None, None))
        # A baseline that is under way is earlier, and so better, than one that starts now.
        if job == current or (
            isinstance(current, TakeBaseline) and task is not asyncio.current_task()
        ):
            return
        self._jobs.pop(watch.handle, None)
        if task and task is not asyncio.current_task():
            task.cancel()
        if job:
            task = asyncio.create_task(self._work(watch, job))
            self._jobs[watch.handle] = job, task
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _work(self, watch: Watch, job: Job) -> None:
        while True:
            try:
                match job:
                    case TakeBaseline():
                        return await self._take_baseline(watch, job)
                    case Probe():
                        return await self._probe(watch, job)
                    case Verify():
                        return await self._verify(watch, job)
            except Exception:
                log.exception("Could not inspect %s; trying again", watch.handle)
                await asyncio.sleep(RETRY)

    async def warm_up(self) -> None:
        """A repository's first snapshot copies every file, and must not race a first turn."""
        for rule in self._engine.policy.rules:
            if (
                rule.contract
                and rule.folder
                and await self._verifier.root(rule.folder) == rule.folder
            ):
                await self._verifier.tree(rule.folder)

    async def _baseline(self, watch: Watch, job: TakeBaseline) -> Baseline | None:
        began = None if job.turn else time.time()  # compared with the times of files
        for peer in await self._peers(watch, await self._verifier.root(watch.cwd) or watch.cwd):
            if peer.course.began and peer.course.baseline and _unsettled(peer):
                return peer.course.baseline  # or its changes would pass as the owner's
        baseline = await self._verifier.baseline(watch.cwd)
        await asyncio.sleep(EVENT_LAG)
        turn = watch.turn
        if baseline and (watch.course.began or (turn and (turn.acted or not watch.running))):
            return await self._verifier.wind_back(watch.cwd, baseline, began)
        return baseline

    async def _take_baseline(self, watch: Watch, job: TakeBaseline) -> None:
        baseline = await self._baseline(watch, job) if watch.host in self._local_hosts else None
        with self._engine.step(watch) as step:
            checkpoints.baseline_taken(step, job, baseline)

    async def _probe(self, watch: Watch, job: Probe) -> None:
        reading = job.reading
        threshold = self._engine.policy.threshold
        if self._judge and reading and job.words and doubtful(reading, threshold):
            reading = with_label(reading, await self._judge.label(job.words))
        tree = await self.tree(watch)
        with self._engine.step(watch) as step:
            checkpoints.probed(step, tree, reading)

    async def _verify(self, watch: Watch, job: Verify) -> None:
        peers: list[Watch] = []
        if watch.host in self._local_hosts:
            root = await self._verifier.root(watch.cwd) or watch.cwd
            while any(map(_at_work, peers := await self._peers(watch, root))):
                self._someone_rested.clear()
                await self._someone_rested.wait()
            receipt = await self._verifier.verify(watch.cwd, job.checks, job.baseline)
        else:
            receipt = Verification(Verdict.UNVERIFIED, None, findings=(Finding(Issue.NO_WORKTREE),))
        since = job.baseline.taken_at if job.baseline else 0
        worked = tuple(p.handle for p in peers if _worked_since(p, since))
        with self._engine.step(watch) as step:
            checkpoints.verified(step, receipt, worked)

    async def _peers(self, watch: Watch, root: str) -> list[Watch]:
        """The other threads in this worktree. One in a nested repository has its own."""
        below = [
            other
            for other in self._engine.watches.values()
            if other is not watch and other.watched and other.host in self._local_hosts
            if PurePath(other.cwd).is_relative_to(root)
        ]
        folders = {other.cwd for other in below} - {watch.cwd}
        apart = {cwd for cwd in folders if await self._verifier.root(cwd) not in (root, None)}
        return [other for other in below if other.cwd not in apart]


def _at_work(watch: Watch) -> bool:
    return watch.running and watch.in_sight and not (watch.blocked or watch.stall)


def _worked_since(watch: Watch, since: float) -> bool:
    turn = watch.turn  # its first command may have run before we subscribed
    acted = bool(turn and turn.acted and (turn.ended_at is None or turn.ended_at >= since))
    return acted or (watch.progress.last_productive_at or 0) >= since


def _unsettled(watch: Watch) -> bool:
    checkpoint = watch.checkpoint
    doubted = watch.verdict is Verdict.NEEDS_REVIEW
    return watch.running or bool(checkpoint and (doubted or checkpoint.phase is not Phase.SETTLED))
