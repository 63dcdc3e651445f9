"""A link is one source on one host. It carries observations in, and writes out."""

import asyncio
import json
import logging
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from ...adapters.agents import Agent, AgentUnavailable, NotDelivered
from ...adapters.agents.table import Adapter
from ...adapters.problems import Problem
from ...adapters.waiting import at_most
from ...adapters.worktrees import branch, main_checkout
from ...supervisor.model import observations as seen
from ...supervisor.model.commands import Write
from ...supervisor.model.enums import Action, Capability, Delivery, Sight
from ...supervisor.model.step import Receipt, Send, Step
from ...supervisor.model.watch import Binding, Watch
from ...supervisor.watching import sources
from ...supervisor.watching.ended import Ended
from ...supervisor.watching.transitions import observe
from ...supervisor.writing import delivery, deltas
from ...templates.words import say
from . import skipped, views
from .engine import Engine, LinkState, Listener
from .full_disk import until_stored

log = logging.getLogger(__name__)

PROOF_WAIT = 0.5  # proof usually follows at once, which saves a receipt that says "not yet"
_FLEETING = seen.Activity | seen.TokensUsed | seen.Planned | seen.PlanItemMoved
_MAY_PAGE = seen.Snapshot | seen.RequestOpened | seen.TurnEnded


class AgentLink(Listener):
    def __init__(self, engine: Engine, adapter: Adapter) -> None:
        self.shares_our_files = adapter.shares_our_files
        self.id, self.source, self._engine = adapter.host, adapter.source, engine
        self.link = self.source.link(self.id)
        self.state = engine.link_states[self.link] = LinkState()
        self.agent = adapter.make(self)
        self.ready = asyncio.Event()  # clear while its threads are being caught up
        self.sender = Sender(engine, self.agent)

    # ---- what the adapter sees of the bot ----

    def watches(self, ended: bool = True) -> Iterator[Watch]:
        watches = self._engine.watches.current(self._follows if ended else None)
        return (watch for watch in watches if self._follows(watch) and watch.has_thread)

    def watch(self, thread_id: str) -> Watch | None:
        watch = self._engine.find(self.id, thread_id)
        return watch if watch and self._follows(watch) else None

    def neighbours(self) -> list[Watch]:
        quiet = {
            e.cwd: e for e in self._engine.watches.ended() if e.watched and e.sight is Sight.LIVE
        }
        watches = self._engine.watches.current(also=lambda ended: quiet.get(ended.cwd) is ended)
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
        stub = self._engine.store.watches.stub(self.id, thread_id)
        if stub and stub.binding is not Binding.RULE:
            return stub.binding is Binding.MANUAL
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
                if watch is None and self._needs_no_watch(thread_id, observation):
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
                with engine.step(watch, isinstance(observation, _FLEETING)) as step:
                    observe(step, observation)
                    if self.shares_our_files and isinstance(observation, _MAY_PAGE):
                        watch.branch = branch(watch.cwd)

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
        self._engine.caught_up(self.link)
        with self._engine.store.db.transaction():
            self._engine.store.db.set(f"attached:{self.link}", began_at)
            for watch in self.watches(ended=False):
                with self._engine.step(watch) as step:
                    delivery.recover(step)
        self._engine.advance_ended(self._follows)
        self.ready.set()
        self._engine.link_changed()
        log.info("%s: attached", self.link)

    def detached(self, problem: Problem) -> None:
        self.ready.set()
        self.state.attached = False
        if problem == self.state.problem:
            return
        # One transaction, so that all the threads that it hits share one page.
        with self._engine.store.db.transaction():
            for watch in self.watches(ended=False):
                with self._engine.step(watch) as step:
                    if watch.sight in (Sight.LIVE, Sight.UNRESPONSIVE):
                        observe(step, seen.SightChanged(Sight.HOST_LOST))
        self._engine.advance_ended(self._follows)
        self.state.problem = problem
        self._engine.link_changed()
        log.warning("%s: %s", self.link, problem.explanation)

    def _follows(self, watch: Watch | Ended) -> bool:
        return watch.host == self.id and watch.source is self.source

    def on_change(self, step: Step) -> None:
        if self._follows(step.watch):
            self.sender.take(step)

    def on_step(self, step: Step) -> None:
        if self._follows(step.watch):
            asyncio.get_running_loop().call_soon(self._moved, step.watch.handle)

    def _moved(self, handle: str) -> None:
        if watch := self._engine.watches.get(handle):
            self.agent.moved(watch)

    # ---- pruning ----

    def seen_all_before(self, at: float) -> None:
        """Keeps the next catch-up from going back before `at`, to threads that are pruned."""
        if self.state.attached and (self.last_attached_at() or at) < at:
            self._engine.store.db.set(f"attached:{self.link}", at)

    def _needs_no_watch(self, thread_id: str, snapshot: seen.Snapshot) -> bool:
        """Whether the host has merely listed a forgotten thread again, with no new turn.

        An empty thread in a task's worktree is about to be that task's, or a crash has left it.
        """
        known = self._engine.watches.at_hand() if snapshot.turn is None else ()
        if any(w.cwd == snapshot.cwd and w.task and w.task.worktree for w in known):
            return True
        if snapshot.sight is Sight.LIVE:
            return False
        stub = self._engine.store.watches.stub(self.id, thread_id)
        return bool(stub and stub.turn_id == (snapshot.turn and snapshot.turn.id))

    def on_forget(self, watch: Watch) -> None:
        if watch.host == self.id:
            for key in (watch.thread_id, f"thread:{watch.thread_id}"):
                self.remember(key, None)


def text_for_agent(write: Write) -> str:
    if write.hold:
        return write.hold.text
    if write.instruction:
        return write.instruction.text
    if write.delta:
        envelope = json.dumps(deltas.envelope(write.delta), ensure_ascii=False)
        return say("agent.delta", write=write, envelope=envelope)
    if write.answer and write.sent_as is not Action.ANSWER:
        if write.approves_plan:
            return say("agent.implement")
        if write.caller.person:
            return str(write.answer.values[0])
        return say("agent.reply", write=write)
    if write.answer and write.answer.values and not write.answer.approve:
        return say("agent.denied", write=write)
    if write.answer or write.action is Action.ABORT:
        return ""
    quoted_note = json.dumps(write.note, ensure_ascii=False)
    return say(f"agent.{write.action}", write=write, quoted_note=quoted_note)


class Sender:
    """Takes each reserved write to its agent, once, and records what became of it."""

    def __init__(self, engine: Engine, agent: Agent) -> None:
        self._engine, self._agent = engine, agent
        self._sends: dict[str, asyncio.Task[None]] = {}
        self._proofs: dict[str, asyncio.Event] = {}
        self._in_order = weakref.WeakValueDictionary[str, asyncio.Lock]()

    def take(self, step: Step) -> None:
        watch, store = step.watch, self._engine.store
        for effect in step.effects:
            if isinstance(effect, Send):
                write = effect.write
                store.watches.keep_receipt(watch, write.key, views.envelope(watch, write))
                store.db.on_commit(partial(self._start_send, watch, write))
            elif isinstance(effect, Receipt) and (proof := self._proofs.get(effect.write.id)):
                store.db.on_commit(proof.set)

    def _start_send(self, watch: Watch, write: Write) -> None:
        if write.id not in self._sends:
            self._proofs[write.id] = asyncio.Event()
            self._sends[write.id] = asyncio.create_task(self._send(watch, write))

    async def _send(self, watch: Watch, write: Write) -> None:
        why = ""
        try:
            async with self._in_order.setdefault(watch.handle, asyncio.Lock()):
                result = await self._agent.send(watch, write, text_for_agent(write))
            if result is Delivery.ACCEPTED:
                async with at_most(PROOF_WAIT):
                    await self._proofs[write.id].wait()
        except NotDelivered as refusal:
            result, why = Delivery.NOT_DELIVERED, str(refusal)
        except Exception as error:
            if not isinstance(error, AgentUnavailable):
                log.exception("Sending a %s to %s failed", write.action, watch.handle)
            result, why = Delivery.UNKNOWN, "no_reply"
        finally:
            del self._sends[write.id], self._proofs[write.id]
        await until_stored(lambda: self._settle(watch, seen.WriteSettled(write.id, result, why)))

    def _settle(self, watch: Watch, settled: seen.WriteSettled) -> None:
        with self._engine.step(watch) as step:  # another source may have the thread by now
            observe(step, settled)

    async def sent(self, write: Write) -> None:
        if task := self._sends.get(write.id):
            await asyncio.wait([task])

    async def drain(self) -> None:
        if self._sends:
            await asyncio.wait(self._sends.values())

    def stop(self) -> None:
        for task in self._sends.values():
            task.cancel()
