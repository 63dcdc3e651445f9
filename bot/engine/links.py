"""One source on one host, tied to the engine: all that its adapter sees of the bot."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from ...adapters.agents import Agent, Observer
from ...adapters.agents.table import LOCAL as LOCAL
from ...adapters.problems import Problem
from ...adapters.worktrees import main_checkout
from ...supervisor.model import observations as seen
from ...supervisor.model.enums import Capability, Sight, Source
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Binding, Watch
from ...supervisor.watching import sources
from ...supervisor.watching.transitions import observe
from ...supervisor.writing import delivery
from . import skipped
from .engine import Engine, LinkState, Listener
from .sender import Sender

log = logging.getLogger(__name__)


class AgentLink(Listener):
    def __init__(
        self,
        host_id: str,
        source: Source,
        engine: Engine,
        make_agent: Callable[[Observer], Agent],
        shares_our_files: bool = True,
    ) -> None:
        self.shares_our_files = shares_our_files
        self.id, self.source, self._engine = host_id, source, engine
        self.link = source.link(host_id)
        self.state = engine.link_states[self.link] = LinkState()
        self.agent = make_agent(self)
        self.ready = asyncio.Event()  # clear while its threads are being caught up
        self.sender = Sender(engine, self.agent)

    # ---- what the adapter sees of the bot ----

    def watches(self) -> list[Watch]:
        return [watch for watch in self._engine.watches.values() if self._follows(watch)]

    def watch(self, thread_id: str) -> Watch | None:
        watch = self._engine.find(self.id, thread_id)
        return watch if watch and self._follows(watch) else None

    def neighbours(self) -> list[Watch]:
        watches = self._engine.watches.values()
        return [watch for watch in watches if watch.host == self.id and not self._follows(watch)]

    def neighbour(self, thread_id: str) -> Watch | None:
        watch = self._engine.find(self.id, thread_id)
        return watch if watch and not self._follows(watch) else None

    def peek(self, watch: Watch) -> Step:
        return self._engine.peek(watch)

    def wants(self, thread_id: str, cwd: str) -> bool:
        known = self._engine.find(self.id, thread_id)
        if known and known.binding is not Binding.OUTSIDE:
            return known.binding is not Binding.RELEASED
        remains = self._engine.store.watches.remains(self.id, thread_id)
        if remains and remains.binding is not Binding.RULE:
            return remains.binding is Binding.MANUAL
        main_cwd = self._main_cwd(cwd)
        if not known and self._engine.policy.rule_for(cwd, main_cwd):
            return True
        skipped.note_thread(self._engine, self.id, thread_id, main_cwd or cwd)
        return False

    def skips(self, folder: str) -> None:
        skipped.note_folder(self._engine, folder)

    def _main_cwd(self, cwd: str) -> str | None:
        return main_checkout(cwd) if self.shares_our_files else None

    def observe(self, thread_id: str, observation: seen.Observation) -> None:
        engine, watch = self._engine, self._engine.find(self.id, thread_id)
        if watch and not self.wants(thread_id, watch.cwd):
            return
        with engine.store.db.transaction():
            if isinstance(observation, seen.Snapshot):
                if watch is None and self._stays_forgotten(thread_id, observation):
                    return
                watch = watch or engine.create(self.id, self.source, thread_id, observation.cwd)
                # It stays under its rule when its worktree has been removed.
                known = watch.main_cwd if watch.cwd == observation.cwd else None
                watch.main_cwd = known or self._main_cwd(observation.cwd)
                if not self._follows(watch) and sources.outranks(self.source, watch, observation):
                    watch.source = self.source  # first: the step asks what its source can do
                    with engine.step(watch) as step:
                        sources.handed_over(step)
            if watch and self._follows(watch):
                fleeting = isinstance(observation, seen.Activity | seen.TokensUsed)
                with engine.step(watch, fleeting) as step:
                    observe(step, observation)

    def together(self) -> AbstractContextManager[None]:
        return self._engine.store.db.transaction()

    def recall(self, key: str) -> Any:
        return self._engine.store.db.get(f"{self.link}:{key}")

    def remember(self, key: str, value: object) -> None:
        if value is None:
            self._engine.store.db.forget(f"{self.link}:{key}")
        else:
            self._engine.store.db.set(f"{self.link}:{key}", value)

    def last_attached_at(self) -> float | None:
        return self._engine.store.db.get(f"attached:{self.link}")

    def offers(self, capabilities: frozenset[Capability]) -> None:
        self.state.capabilities = capabilities
        if not self.state.attached:
            self.ready.clear()

    def limit_resets(self, at: float | None) -> None:
        self.state.limit_resets_at = at

    def caught_up(self, began_at: float) -> None:
        self.state.attached, self.state.problem = True, None
        with self._engine.store.db.transaction():
            self._engine.store.db.set(f"attached:{self.link}", began_at)
            for watch in self.watches():
                with self._engine.step(watch) as step:
                    delivery.recover(step)
        self.ready.set()
        log.info("%s: attached", self.link)

    def detached(self, problem: Problem) -> None:
        self.ready.set()
        self.state.attached = False
        if problem == self.state.problem:
            return
        # One transaction, so that all the threads that it hits share one page.
        with self._engine.store.db.transaction():
            for watch in self.watches():
                with self._engine.step(watch) as step:
                    if watch.sight in (Sight.LIVE, Sight.UNRESPONSIVE):
                        observe(step, seen.SightChanged(Sight.HOST_LOST))
        self.state.problem = problem
        log.warning("%s: %s", self.link, problem.explanation)

    def _follows(self, watch: Watch) -> bool:
        return watch.host == self.id and watch.source is self.source

    def on_change(self, step: Step) -> None:
        if self._follows(step.watch):
            self.sender.take(step)

    def on_step(self, step: Step) -> None:
        if self._follows(step.watch):
            asyncio.get_running_loop().call_soon(self.agent.moved, step.watch)

    # ---- pruning ----

    def seen_all_before(self, at: float) -> None:
        """Or the next catch-up would go back to when this link opened, for threads long pruned."""
        if self.state.attached and (self.last_attached_at() or at) < at:
            self._engine.store.db.set(f"attached:{self.link}", at)

    def _stays_forgotten(self, thread_id: str, snapshot: seen.Snapshot) -> bool:
        """Its host has only listed it again."""
        if snapshot.sight is Sight.LIVE:
            return False
        remains = self._engine.store.watches.remains(self.id, thread_id)
        return bool(remains and remains.turn_id == (snapshot.turn and snapshot.turn.id))

    def on_forget(self, watch: Watch) -> None:
        if watch.host == self.id:
            for key in (watch.thread_id, f"thread:{watch.thread_id}"):
                self.remember(key, None)
