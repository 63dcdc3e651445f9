"""Looks whether a command that prints nothing is busy, before its thread counts as stalled."""

import time
from collections.abc import Collection

from ...adapters.busy import is_busy
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...supervisor.watching import watchdog
from .engine import Engine
from .jobs import Jobs

START_SLACK = 5  # we hear of a turn after it began, and the kernel rounds a process's start


class StallJobs(Jobs[float]):
    def __init__(self, engine: Engine, local_hosts: Collection[str]) -> None:
        super().__init__(engine)
        self._local_hosts = local_hosts

    def _wanted(self, step: Step) -> float | None:
        return step.watch.progress.timed_from if watchdog.wants_probe(step) else None

    async def _work(self, watch: Watch, job: float) -> None:
        age = self._engine.clock.now() - ((watch.turn and watch.turn.started_at) or job)
        since = time.time() - age - START_SLACK
        busy = watch.host in self._local_hosts and await is_busy(watch.cwd, since)
        with self._engine.step(watch) as step:
            watchdog.probed(step, job, busy)
