"""Prunes old history every hour, in slices between which pages get their turn."""

import asyncio
import math
import time
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import partial

from ...adapters.store.history import History, Mark, TimelineTable
from ...adapters.store.peers import PeerTasks
from ...adapters.verifiers.verifier import Verifier
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...supervisor.watching import forgetting
from ..commands.context import Bot
from ..engine import timeline
from ..engine.engine import Listener
from ..paging.schedule import Timer

EVERY = 3600
THREADS_AT_ONCE = 10
READ_AT_ONCE = 50
TIMELINES_AT_ONCE = 250


async def _slowly(slices: Iterator[None]) -> None:
    for _ in slices:
        await asyncio.sleep(0.001)  # long enough for all that an event sets going


@dataclass
class InUse:
    """What the threads that are kept still refer to."""

    pages: set[str] = field(default_factory=set)
    trees: set[str] = field(default_factory=set)

    def add(self, watch: Watch) -> None:
        self.pages.update(page.id for page in watch.pages.values())
        self.trees.update(forgetting.trees_of(watch))


class Retention(Listener):
    def __init__(self, bot: Bot, verifier: Verifier, keep: float) -> None:
        self._engine, self._links, self._db = bot.engine, bot.links, bot.engine.store.db
        self._verifier, self._keep, self._history = verifier, keep, History(self._db)
        self._pruned_to: Mark | None = None
        self._in_use: InUse | None = None  # while a round lasts
        self._due, self._one_round = asyncio.Event(), asyncio.Lock()
        self._timer = Timer(self._due.set)

    def on_change(self, step: Step) -> None:
        if self._in_use:
            self._in_use.add(step.watch)

    def on_clock_jump(self) -> None:
        self._due.set()

    async def run(self) -> None:
        for link in self._links.values():
            await link.ready.wait()  # a thread may have gone on while we were down
        while True:
            self._due.clear()
            await self.prune()
            self._timer.set(EVERY)
            await self._due.wait()

    async def prune(self) -> None:
        async with self._one_round:
            engine, now = self._engine, self._engine.clock.now()
            if math.isfinite(self._keep) and engine.lease.held():
                horizon = self._history.horizon(now, self._keep)
                if horizon and horizon != self._pruned_to:
                    await self._prune_to(horizon)
                    self._pruned_to = horizon
            for link in self._links.values():
                link.agent.tidy()
            prune = partial(TimelineTable(self._db).prune, before=now - timeline.KEPT)
            await _slowly(self._db.in_slices(list(engine.watches), TIMELINES_AT_ONCE, prune))

    async def _prune_to(self, horizon: Mark) -> None:
        before = min(horizon.at, time.time() - self._keep)  # files and hosts use the real clock
        for link in self._links.values():
            link.seen_all_before(before)
        watches = self._engine.watches
        old = [each.handle for each in watches.ended() if each.active_at < horizon.at]
        old += [w.handle for w in watches.current() if forgetting.last_active_at(w) < horizon.at]
        await _slowly(self._db.in_slices(old, THREADS_AT_ONCE, partial(self._forget, horizon)))
        self._in_use = in_use = InUse()
        try:
            await _slowly(self._db.in_slices(list(watches), READ_AT_ONCE, self._keep_parts_of))
            await _slowly(self._prune_rows(horizon, in_use.pages))
            await self._verifier.prune(in_use.trees, before)
        finally:
            self._in_use = None

    def _forget(self, horizon: Mark, handle: str) -> None:
        if (
            (watch := self._engine.watches.get(handle))
            and forgetting.last_active_at(watch) < horizon.at  # it may have woken meanwhile
            and forgetting.is_over(watch, source_runs=watch.link in self._links)
            and self._history.is_quiet(watch.handle, horizon)
        ):
            self._engine.forget(watch)
            PeerTasks(self._db).forget_thread(watch.handle)  # also while A2A is off

    def _keep_parts_of(self, handle: str) -> None:
        if self._in_use and (watch := self._engine.watches.get(handle)):
            self._in_use.add(watch)
            if watch.attempt.number > 1:
                self._engine.store.watches.drop_old_receipts(watch)

    def _prune_rows(self, horizon: Mark, standing: Container[str]) -> Iterator[None]:
        store, watches = self._engine.store, self._engine.watches

        def still_works(button: dict[str, str]) -> bool:
            if page := button.get("page"):
                return page in standing
            watch = watches.get(button.get("thread") or "")
            return bool(watch and watch.turn and button.get("turn") == watch.turn.id)

        yield from self._history.prune_journal(horizon)
        yield from self._history.prune_inbox(horizon)
        yield from self._history.prune_outbox(horizon, standing)
        yield from self._history.prune_buttons(horizon, still_works)
        yield from store.watches.prune_stubs()
