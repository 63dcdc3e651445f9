"""Gives free places to waiting tasks. It sleeps until something has changed, or a wait ends."""

import asyncio

from ...adapters.waiting import at_most
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...supervisor.queue import tasks
from ...supervisor.queue.scheduling import holds_a_place, schedule
from ..engine.engine import Engine, Listener
from ..engine.links import AgentLink


class Scheduler(Listener):
    def __init__(self, engine: Engine, link: AgentLink) -> None:
        self._engine, self._link = engine, link
        self._changed = asyncio.Event()
        self._known: dict[str, object] = {}  # by handle: all that the schedule depends on

    def on_step(self, step: Step) -> None:
        if task := (watch := step.watch).task:
            facts = watch.task_state, task.phase, task.waits, task.limit_until, holds_a_place(watch)
            if self._known.get(watch.handle) != facts:
                self._known[watch.handle] = facts
                self._changed.set()

    def on_forget(self, watch: Watch) -> None:
        self._known.pop(watch.handle, None)

    def on_settings(self) -> None:
        self._changed.set()

    on_link = on_clock_jump = on_settings

    async def run(self) -> None:
        await self._link.ready.wait()  # or tasks that have ended would seem to hold their places
        for watch in [w for w in self._engine.watches.current() if w.task and not w.remote]:
            self._engine.advance(watch)  # which takes up the work that a restart has cut short
        while True:
            self._changed.clear()
            wake_at = self._fill_places()
            async with at_most(wake_at and wake_at - self._engine.clock.now()):
                await self._changed.wait()

    def _fill_places(self) -> float | None:
        engine, link = self._engine, self._link.state
        own = {w.task.key: w for w in engine.watches.current() if w.task and not w.remote}
        closed = [ended.task for ended in engine.watches.ended() if ended.task]
        now, limit = engine.clock.now(), link.limit_resets_at or 0
        result = schedule(
            own, closed, engine.policy, now, link.attached and self._link.shares_our_files, limit
        )
        with engine.store.db.transaction():
            for watch in result.start:
                with engine.step(watch) as step:
                    tasks.give_a_place(step)
            for watch, wait in result.waits:
                if (task := tasks.task_of(watch)).waits is not wait:
                    with engine.step(watch):
                        task.waits = wait
        return result.wake_at
