"""Looks in a worktree for what its watch rule prohibits."""

import asyncio
from collections.abc import Collection

from ...adapters.verifiers.paths import matcher
from ...adapters.verifiers.snapshots import Change
from ...adapters.verifiers.verifier import Verifier
from ...supervisor import breaches
from ...supervisor.breaches import Altered, Look, TakeBase
from ...supervisor.model.enums import Reason
from ...supervisor.model.policy import Rule
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...templates.untrusted import storable
from .contract_jobs import EVENT_LAG
from .engine import Engine
from .jobs import Jobs


def _forbidden(rule: Rule, changes: list[Altered]) -> dict[Reason, list[Altered]]:
    prohibited, within = matcher(rule.prohibit), matcher(rule.scope or ["."])
    found: dict[Reason, list[Altered]] = {}
    for change in changes:
        if prohibited(change.path):
            found.setdefault(Reason.POLICY_VIOLATION, []).append(change)
        elif not within(change.path):
            found.setdefault(Reason.SCOPE_EXPANSION_DETECTED, []).append(change)
    return found


def _altered(change: Change) -> Altered:
    return Altered(
        storable(change.path),
        f"{change.old_mode} {change.old or '':.12}",
        f"{change.new_mode} {change.new or '':.12}",
    )


class BreachJobs(Jobs[TakeBase | Look]):
    _never_cancelled = (TakeBase, Look)

    def __init__(self, engine: Engine, verifier: Verifier, local_hosts: Collection[str]) -> None:
        super().__init__(engine)
        self._verifier, self._local_hosts = verifier, local_hosts

    def _wanted(self, step: Step) -> TakeBase | Look | None:
        return breaches.wanted_job(step)

    async def _work(self, watch: Watch, job: TakeBase | Look) -> None:
        guard, mark = watch.guard, breaches.mark(watch)
        tree, changes = None, []
        if guard.base:
            tree, found = await self._verifier.changed_since(watch.cwd, guard.base)
            changes = list(map(_altered, found))
            if isinstance(job, TakeBase) and await self._agent_was_quicker(watch, job, mark):
                tree = None
        elif isinstance(job, TakeBase) and watch.host in self._local_hosts:
            tree = await self._first_base(watch, job, mark)
        with self._engine.step(watch) as step:
            if watch.guard is not guard:
                watch.guard.looks += 1  # it was unwatched or rolled back meanwhile: look again
            elif isinstance(job, TakeBase):
                breaches.base_taken(step, job, tree, changes)
            else:
                breaches.looked(step, mark, tree, _forbidden(step.moment.rule, changes))

    async def _first_base(self, watch: Watch, job: TakeBase, mark: str) -> str | None:
        baseline = await self._verifier.baseline(watch.cwd)
        if baseline and await self._agent_was_quicker(watch, job, mark):
            baseline = await self._verifier.without_uncommitted(watch.cwd, baseline, None)
        return baseline and baseline.tree

    async def _agent_was_quicker(self, watch: Watch, job: TakeBase, mark: str) -> bool:
        await asyncio.sleep(EVENT_LAG)
        if job.between_turns:
            return breaches.mark(watch) != mark
        turn = watch.turn
        return bool(turn and not turn.handled and (turn.acted or not watch.running))
