"""Looks in a worktree for what its watch rule prohibits."""

import asyncio
from collections.abc import Collection

from ..adapters.verifiers.paths import matcher
from ..adapters.verifiers.verifier import Verifier
from ..supervisor import breaches
from ..supervisor.breaches import Look, TakeBase
from ..supervisor.policy import Rule
from ..supervisor.vocabulary import Reason
from ..supervisor.watch import Watch
from .engine import Engine
from .inspector import EVENT_LAG
from .jobs import Jobs


def _sorted_out(rule: Rule, paths: list[str]) -> dict[Reason, list[str]]:
    prohibited, within = matcher(rule.prohibit), matcher(rule.scope or ["."])
    found = {
        Reason.POLICY_VIOLATION: [path for path in paths if prohibited(path)],
        Reason.SCOPE_EXPANSION_DETECTED: [p for p in paths if not (within(p) or prohibited(p))],
    }
    return {reason: listed for reason, listed in found.items() if listed}


class Lookout:
    def __init__(self, engine: Engine, verifier: Verifier, local_hosts: Collection[str]) -> None:
        self._engine, self._verifier, self._local_hosts = engine, verifier, local_hosts
        self.stop = Jobs(engine, breaches.wanted_job, self._work, lambda job: True).stop

    async def _work(self, watch: Watch, job: TakeBase | Look) -> None:
        if isinstance(job, TakeBase):
            tree = await self._base(watch) if watch.host in self._local_hosts else None
            with self._engine.step(watch) as step:
                breaches.base_taken(step, job, tree)
            return
        mark = breaches.mark(watch)
        tree, paths = await self._verifier.changed_since(watch.cwd, job.base)
        with self._engine.step(watch) as step:
            moved = watch.guard.base != job.base  # a person has dismissed it meanwhile
            found = _sorted_out(step.moment.rule, paths)
            breaches.looked(step, "" if moved else mark, None if moved else tree, found)

    async def _base(self, watch: Watch) -> str | None:
        baseline = await self._verifier.baseline(watch.cwd)
        await asyncio.sleep(EVENT_LAG)
        turn = watch.turn
        if baseline and turn and not turn.handled and (turn.acted or not watch.running):
            if watch.guard.base:
                return None
            baseline = await self._verifier.wind_back(watch.cwd, baseline, None)
        return baseline and baseline.tree
