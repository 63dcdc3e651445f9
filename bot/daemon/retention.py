"""Prunes what is older than `history.keep`, in slices between which pages get their turn."""

import asyncio
import math
import time
from collections.abc import Iterator
from itertools import chain

from ...adapters.store.history import History, Mark
from ...adapters.store.peers import PeerTasks
from ...adapters.verifiers.verifier import Verifier
from ...adapters.waiting import at_most
from ...supervisor.watching import forgetting
from ..commands.context import Bot
from ..engine.engine import Listener

EVERY = 3600
THREADS_AT_ONCE = 10


class Retention(Listener):
    def __init__(self, bot: Bot, verifier: Verifier, keep: float) -> None:
        self._engine, self._hosts = bot.engine, bot.links
        self._verifier, self._keep = verifier, keep
        self._history, self._tasks = History(bot.engine.store.db), PeerTasks(bot.engine.store.db)
        self._pruned_to: Mark | None = None
        self._woken, self._one_round = asyncio.Event(), asyncio.Lock()

    def on_clock_jump(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        for host in self._hosts.values():
            await host.ready.wait()  # a thread may have gone on while we were down
        while True:
            self._woken.clear()
            await self.prune()
            async with at_most(EVERY):
                await self._woken.wait()

    async def prune(self) -> None:
        async with self._one_round:
            if math.isfinite(self._keep) and self._engine.lease.held():
                horizon = self._history.horizon(self._engine.clock.now(), self._keep)
                if horizon and horizon != self._pruned_to:
                    await self._prune_to(horizon)
                    self._pruned_to = horizon
            for host in self._hosts.values():
                host.agent.tidy()

    async def _prune_to(self, horizon: Mark) -> None:
        before = min(horizon.at, time.time() - self._keep)  # as files and hosts tell the time
        for host in self._hosts.values():
            host.seen_all_before(before)
        for _ in chain(self._forget_threads(horizon), self._prune_rows(horizon)):
            await asyncio.sleep(0.001)  # long enough for all that an event sets going
        trees = set[str]().union(*map(forgetting.trees_of, self._engine.watches.values()))
        await self._verifier.prune(trees, before)

    def _forget_threads(self, horizon: Mark) -> Iterator[None]:
        engine = self._engine
        old = [w for w in engine.watches.values() if forgetting.last_stirred(w) < horizon.at]
        for first in range(0, len(old), THREADS_AT_ONCE):
            with engine.store.db.transaction():
                for watch in old[first : first + THREADS_AT_ONCE]:
                    if (
                        forgetting.last_stirred(watch) < horizon.at
                        and forgetting.is_over(watch, source_runs=watch.link in self._hosts)
                        and self._history.is_quiet(watch.handle, horizon)
                    ):
                        engine.forget(watch)
                        self._tasks.forget_thread(watch.handle)  # also while A2A is off
            yield

    def _prune_rows(self, horizon: Mark) -> Iterator[None]:
        store, watches = self._engine.store, self._engine.watches
        standing = {page.id for watch in watches.values() for page in watch.pages.values()}

        def still_works(button: dict[str, str]) -> bool:
            if page := button.get("page"):
                return page in standing
            watch = watches.get(button.get("thread") or "")
            return bool(watch and watch.turn and button.get("turn") == watch.turn.id)

        yield from self._history.prune_journal(horizon)
        yield from self._history.prune_inbox(horizon)
        yield from self._history.prune_outbox(horizon, standing)
        yield from self._history.prune_buttons(horizon, still_works)
        yield from store.watches.prune(list(watches.values()))
