"""Does the slow work that a contract waits for: baselines, the judge, and the verifier."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import replace

from ...adapters.agents.codex.ids import made_at
from ...adapters.judge import Judge
from ...adapters.verifiers.patches import Patch
from ...adapters.verifiers.verifier import Verifier
from ...supervisor.acceptance import turn_ends, verdicts
from ...supervisor.acceptance.turn_ends import Job, Prepare, Probe, TakeBaseline, Verify
from ...supervisor.model.enums import Source, Verdict
from ...supervisor.model.evidence import Baseline, Finding, Issue, Verification
from ...supervisor.model.step import Step
from ...supervisor.model.watch import AttemptEnd, Watch
from ...supervisor.reading.reader import doubtful, with_label
from ...supervisor.watching.ended import Wanted
from .engine import Engine
from .jobs import Jobs

EVENT_LAG = 0.05  # the time that news of an agent's command may take to arrive


class ContractJobs(Jobs[Job]):
    _never_cancelled = (TakeBaseline,)  # an earlier baseline is better than one that starts now

    def __init__(
        self, engine: Engine, verifier: Verifier, judge: Judge | None, local_hosts: Collection[str]
    ) -> None:
        super().__init__(engine)
        self._verifier, self.judge, self._local_hosts = verifier, judge, local_hosts
        self._someone_stopped = asyncio.Event()

    async def tree(self, watch: Watch) -> str | None:
        return await self._verifier.tree(watch.cwd) if watch.host in self._local_hosts else None

    async def patch(self, watch: Watch, checked: Verification | None) -> Patch | None:
        """Return the change that a verification covered, or else the thread's change up to now."""
        if watch.host not in self._local_hosts:
            return None
        if checked and checked.base:
            return await self._verifier.patch(watch.cwd, checked.base, checked.tree)
        start = watch.work.compared_with or await self._start(watch)
        return await self._verifier.patch(watch.cwd, start) if start else None

    async def _start(self, watch: Watch) -> str | None:
        """With no contract there is no baseline, so it is rebuilt from git and the files' times."""
        verifier, start = self._verifier, watch.start_commit
        now = await verifier.baseline(watch.cwd)
        if now and start and start != now.head:
            early = await verifier.baseline_at(watch.cwd, start)
        else:
            began_at = made_at(watch.thread_id) if watch.source is Source.CODEX else None
            early = now and await verifier.without_uncommitted(watch.cwd, now, began_at)
        return early.tree if early else None

    def _wanted(self, step: Step) -> Job | None:
        if not _at_work(step.watch):
            self._someone_stopped.set()
        return turn_ends.wanted_job(step)

    async def _work(self, watch: Watch, job: Job) -> None:
        match job:
            case TakeBaseline():
                await self._take_baseline(watch, job)
            case Probe():
                await self._probe(watch, job)
            case Verify():
                await self._verify(watch, job)

    async def warm_up(self) -> None:
        """Takes each repository's slow first snapshot now, so that it does not race a turn."""
        for rule in self._engine.policy.rules:
            if (
                (rule.contract or rule.prohibit or rule.scope)
                and rule.folder
                and await self._verifier.root(rule.folder) == rule.folder
            ):
                await self._verifier.tree(rule.folder)

    async def _baseline(self, watch: Watch, job: TakeBaseline) -> Baseline | None:
        asked_at, earlier = time.time(), watch.earlier  # compared with the times of files
        root = await self._verifier.root(watch.cwd) or watch.cwd
        for peer in await self._peers(watch, root, lambda ended: ended.in_review):
            if peer.work.began and peer.work.baseline and _unsettled(peer):
                return peer.work.baseline  # or the peer's changes would pass as the owner's
        baseline = await self._verifier.baseline(watch.cwd)
        await asyncio.sleep(EVENT_LAG)
        turn, unseen = watch.turn, watch.work.began
        worked = watch.earlier is not earlier or (turn and (turn.acted or not watch.running))
        began_at = made_at(job.turn or watch.thread_id) if watch.source is Source.CODEX else None
        if baseline and (unseen or worked):
            start = watch.start_commit if _is_first_work(watch) else None
            moved = start and start != baseline.head
            if start and moved and (early := await self._verifier.baseline_at(watch.cwd, start)):
                return early
            # File times tell the agent's work from the owner's only if its start was seen.
            since = None if job.turn or unseen else min(asked_at, began_at or asked_at)
            late = await self._verifier.without_uncommitted(watch.cwd, baseline, since)
            return late and replace(late, from_start=bool(start and not moved))
        if baseline and began_at:  # news of the work may come late, so the files' times decide
            before = await self._verifier.without_uncommitted(watch.cwd, baseline, began_at)
            return baseline if before and before.tree == baseline.tree else before
        return baseline

    async def _take_baseline(self, watch: Watch, job: TakeBaseline) -> None:
        baseline = await self._baseline(watch, job) if watch.host in self._local_hosts else None
        with self._engine.step(watch) as step:
            turn_ends.baseline_taken(step, job, baseline)

    async def _probe(self, watch: Watch, job: Probe) -> None:
        reading = job.reading
        threshold = self._engine.policy.threshold
        if self.judge and reading and job.words and doubtful(reading, threshold):
            reading = with_label(reading, await self.judge.label(job.words))
        tree = await self.tree(watch)
        with self._engine.step(watch) as step:
            turn_ends.probed(step, tree, reading)

    async def _verify(self, watch: Watch, job: Verify) -> None:
        peers: list[Watch] = []
        changed: set[str] = set()  # since the tree that a person accepted
        since = job.baseline.taken_at if job.baseline else 0
        if watch.host in self._local_hosts:
            root = await self._verifier.root(watch.cwd) or watch.cwd
            while True:
                peers = await self._peers(watch, root, lambda ended: ended.active_at >= since)
                busy = tuple(peer.handle for peer in peers if _at_work(peer))
                if watch.end and watch.end.waits_for != busy:
                    with self._engine.step(watch):
                        watch.end.waits_for = busy
                if not busy:
                    break
                self._someone_stopped.clear()
                await self._someone_stopped.wait()
            verify = self._verifier.verify
            verification = await verify(watch.cwd, job.checks, job.baseline, job.accepted)
            if job.accepted and watch.work.waived:
                _, changes = await self._verifier.changed_since(watch.cwd, job.accepted)
                changed = {change.path for change in changes}
        else:
            findings = (Finding(Issue.NO_WORKTREE),)
            verification = Verification(Verdict.UNVERIFIED, None, findings=findings)
        worked = tuple(p.handle for p in peers if _worked_since(p, since))
        paused = tuple(p.handle for p in peers if p.running)
        with self._engine.step(watch) as step:
            verdicts.forget_waivers(step, changed)
            verdicts.take_verification(step, verification, worked, paused)

    async def _peers(self, watch: Watch, root: str, also: Wanted) -> list[Watch]:
        """Returns the other threads in this worktree, without those in nested repositories."""
        inside = f"{root.rstrip('/')}/"
        others = self._engine.watches.current(lambda e: also(e) and f"{e.cwd}/".startswith(inside))
        below = [
            other
            for other in others
            if other is not watch and other.watched and other.host in self._local_hosts
            if f"{other.cwd}/".startswith(inside)
        ]
        folders = {other.cwd for other in below} - {watch.cwd}
        apart = {cwd for cwd in folders if await self._verifier.root(cwd) not in (root, None)}
        return [other for other in below if other.cwd not in apart]


class PrepareJobs(Jobs[Prepare]):
    """Kept apart from `ContractJobs`, so that no baseline or probe waits for a run of the suite."""

    def __init__(self, engine: Engine, verifier: Verifier, local_hosts: Collection[str]) -> None:
        super().__init__(engine)
        self._verifier, self._local_hosts = verifier, local_hosts

    def _wanted(self, step: Step) -> Prepare | None:
        return turn_ends.wanted_preparation(step) if step.watch.host in self._local_hosts else None

    async def _work(self, watch: Watch, job: Prepare) -> None:
        await self._verifier.prepare(watch.cwd, job.checks, job.baseline)


def _is_first_work(watch: Watch) -> bool:
    """Work from the thread's start must not be counted again once it has been verified."""
    verified_before = watch.attempt.number > 1 or watch.attempt.end is AttemptEnd.TERMINAL
    return not (watch.work.baseline or verified_before)


def _at_work(watch: Watch) -> bool:
    return watch.running and watch.in_sight and not (watch.blocked or watch.stall)


def _worked_since(watch: Watch, since: float) -> bool:
    turn = watch.turn  # its first command may have run before we subscribed
    acted = bool(turn and turn.acted and (turn.ended_at is None or turn.ended_at >= since))
    return acted or (watch.progress.last_productive_at or 0) >= since


def _unsettled(watch: Watch) -> bool:
    in_review = watch.end is not None and watch.verdict is Verdict.NEEDS_REVIEW
    return watch.running or watch.deciding or in_review
