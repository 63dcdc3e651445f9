"""Records what each thread is doing, whenever that changes, for the board to draw."""

import asyncio

from ...adapters.store.history import Doing, TimelineTable
from ...adapters.waiting import at_most
from ...supervisor.model.enums import Sight
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...supervisor.model.work import Phase
from .engine import Engine, Listener

KEPT = 7 * 86400  # `Retention` prunes what is older
BEAT = 60  # a crash costs the timeline at most this much
_ALIVE = "timeline_alive_at"
_BLANK = (Doing.IDLE, Doing.UNSEEN)


def _doing(watch: Watch) -> Doing:
    if not watch.watched or watch.sight is Sight.FOREIGN:
        return Doing.IDLE
    if not watch.in_sight:
        return Doing.UNSEEN if watch.running or watch.requests else Doing.IDLE
    if watch.running:
        if watch.blocked:
            return Doing.WAITING
        return Doing.STALLED if watch.stall else Doing.WORKING
    if watch.end and watch.end.phase is Phase.VERIFYING:
        return Doing.VERIFYING
    return Doing.WAITING if watch.waits_on_a_person else Doing.IDLE


class Timeline(Listener):
    def __init__(self, engine: Engine) -> None:
        self._engine, self._db = engine, engine.store.db
        self._table = TimelineTable(self._db)
        self._last = {h: row for h in engine.watches if (row := self._table.in_force(h))}
        self._alive: float = self._db.get(_ALIVE) or 0
        self._woken = asyncio.Event()
        self._mark_gap()

    def on_change(self, step: Step) -> None:
        handle = step.watch.handle
        slept = step.now - self._alive > 3 * BEAT  # and the jump is yet to be noticed
        if slept and handle in self._last and self._last[handle][1] not in _BLANK:
            self._add(handle, self._alive, Doing.UNSEEN)
        self._add(handle, step.now, _doing(step.watch))

    def _add(self, handle: str, at: float, what: Doing) -> None:
        before = self._last.get(handle, (0, Doing.IDLE))
        if what is not before[1]:
            self._last[handle] = row = max(at, before[0]), what  # clocks can run backwards
            self._db.on_rollback(lambda: self._last.update({handle: before}))
            self._table.add(handle, *row)

    def on_step(self, step: Step) -> None:
        """Ends a gap even if the thread goes on as before, which `on_change` does not hear of."""
        last = self._last.get(step.watch.handle)
        if last and last[1] is Doing.UNSEEN and step.moment.attached:
            self.on_change(step)

    def on_forget(self, watch: Watch) -> None:
        self._table.forget(watch.handle)
        self._db.on_commit(lambda: self._last.pop(watch.handle, None))

    def on_clock_jump(self) -> None:
        self._mark_gap()  # a sleeping machine sees nothing either
        self._woken.set()

    def _busy(self) -> list[str]:
        return [handle for handle, (_, what) in self._last.items() if what not in _BLANK]

    def _mark_gap(self) -> None:
        """Marks the busy threads as unseen since the last beat."""
        now = self._engine.clock.now()
        with self._db.transaction():
            for handle in self._busy():
                self._add(handle, min(self._alive, now), Doing.UNSEEN)
        self._alive = now

    def _beat(self) -> None:
        """Notes that the bot has been up until now. An idle bot writes nothing."""
        engine = self._engine
        engine.clock.notice_jump()
        self._alive = engine.clock.now()
        if engine.lease.held():
            with self._db.transaction():
                for watch in engine.watches.current():
                    # No step tells of a node that goes silent, or comes back with no news.
                    last = self._last.get(watch.handle)
                    if last and watch.remote and watch.in_sight == (last[1] is Doing.UNSEEN):
                        self._add(watch.handle, self._alive, _doing(watch))
                if self._busy():
                    self._db.set(_ALIVE, self._alive)

    async def run(self) -> None:
        try:
            while True:
                async with at_most(BEAT):
                    await self._woken.wait()
                self._woken.clear()
                self._beat()
        except asyncio.CancelledError:
            self._beat()
            raise
