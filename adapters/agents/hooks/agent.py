"""Decides which hooked threads of one agent to follow, and routes each call to its follower."""

import asyncio
import itertools
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import CONTROLS, Action, Capability, Delivery, Sight, Source
from ....supervisor.model.watch import Watch
from ....supervisor.watching.sources import own_turn_id
from ...waiting import at_most
from .. import Agent, AgentUnavailable, NotDelivered, Observer
from ..codex.rpc import RpcError
from ..table import Context
from .calls import Call, HookServer, read_events
from .events import REQUESTS, Event
from .kept import KeptEvents
from .process import AgentProcess, Mode, has_exited
from .thread import Memory, Thread, first_turn, knows_turn, recall

if TYPE_CHECKING:
    from .follower import Follower

log = logging.getLogger(__name__)

CAPABILITIES = frozenset(Capability) - {Capability.REVIEW, Capability.GET_STATE}
POLL_EVERY = 1
IDLE_POLL_EVERY = 5  # rounds of polling
DAEMON_WAIT = 5
FRESH = 0.5  # seconds that a hook waits for us, in which its agent cannot have moved on


class HookAgent(Agent):
    def __init__(self, source: Source, context: Context, wait: float, observer: Observer) -> None:
        self._source, self._observer = source, observer
        self._longest_wait, self._daemon_ready = wait, context.daemon_ready
        self._server = HookServer(context.state_dir / "hooks" / source, self._handle)
        self._kept = KeptEvents(self._server.folder, observer)
        self._followers: dict[str, Follower] = {}
        self._withdrawals: dict[str, asyncio.Task[None]] = {}
        self._needs_polling = asyncio.Event()

    async def run(self) -> None:
        self._observer.offers(CAPABILITIES)
        if self._source is Source.CODEX_HOOKS:  # the daemon's threads fire hooks too, and it wins
            async with at_most(DAEMON_WAIT):
                await self._daemon_ready.wait()
        try:
            async with self._server.listening():
                self._catch_up()
                await self._poll_for_ever()
        finally:
            self._followers.clear()
            for task in self._withdrawals.values():
                task.cancel()

    def _catch_up(self) -> None:
        """Restores the followers, and handles each thread's latest turn among the missed events."""
        observer, folder, began_at = self._observer, self._server.folder, time.time()
        missed = [event for event in read_events(folder.iterdir()) if not event.reconnects]
        by_thread: dict[str, list[Event]] = {}
        for event in sorted([*self._kept.unknown(), *missed], key=lambda event: event.at):
            if event.name == "UserPromptSubmit" and not event.agent_id:
                by_thread.pop(event.session_id, None)
            by_thread.setdefault(event.session_id, []).append(event)
        with observer.together():
            for watch in observer.watches():
                self._restore(watch)
            for events in by_thread.values():
                # A first start pages only open requests.
                if observer.last_attached_at() or events[-1].name in REQUESTS:
                    for event in events:
                        self._handle(Call(event))
            for follower in list(self._followers.values()):
                self._poll(follower)
            observer.caught_up(began_at)
        for event in missed:
            (folder / event.id).unlink(missing_ok=True)

    def _restore(self, watch: Watch) -> None:
        if memory := recall(self._observer, watch.thread_id):
            thread = self._follow(watch, memory).thread
            for write in thread.in_flight(Action.STEER):
                thread.settle(write.id, Delivery.UNKNOWN, "gap")

    def _follow(self, watch: Watch, memory: Memory) -> "Follower":
        from .follower import Follower  # a bot that no hook ever calls should not pay for it

        thread = Thread(self._observer, watch, memory, self._longest_wait)
        follower = self._followers[thread.id] = Follower(thread)
        self._needs_polling.set()
        return follower

    @contextmanager
    def _transaction(self, thread_id: str) -> Iterator[None]:
        """A transaction that also rolls back the thread's follower if nothing can be stored."""
        follower = self._followers.get(thread_id)
        try:
            with self._observer.together():
                yield
        except sqlite3.OperationalError:
            self._needs_polling.set()  # to try again
            self._followers.pop(thread_id, None)
            if follower and (stored := recall(self._observer, thread_id)):
                follower.thread.roll_back(stored)
                self._followers[thread_id] = follower
            raise

    # ---- calls from hooks ----

    def _handle(self, call: Call) -> None:
        with self._transaction(call.event.session_id):
            follower = self._followers.get(call.event.session_id)
            if follower and not follower.thread.is_ours:
                self._drop(follower)
                follower = None
            if follower and not follower.thread.exited and not follower.admit(call.event):
                return
            if first := follower is None or follower.thread.exited:
                follower = self._start_following(call)
            if follower:
                follower.handle(call, first)
                self._clean_up(follower)
            if keep := follower and self._kept.wants(call.event):
                self._kept.note(call.event)
        if keep:
            self._kept.keep(call.event)

    def _start_following(self, call: Call) -> "Follower | None":
        observer, event, thread_id = self._observer, call.event, call.event.session_id
        watch = observer.watch(thread_id) or observer.neighbour(thread_id)
        # Claude Code's `cwd` follows the agent's `cd`.
        project = self._source is Source.CLAUDE_CODE and event.env.get("CLAUDE_PROJECT_DIR")
        cwd = watch.cwd if watch and watch.cwd else os.path.realpath(project or event.cwd)
        if not (_worth_following(watch, call) and observer.wants(thread_id, cwd)):
            return None
        process, mode = AgentProcess.behind(event, self._source)
        if mode is Mode.SHARED or self._belongs_elsewhere(call, process):
            return None
        turn = first_turn(watch, event)
        observer.observe(thread_id, seen.Snapshot(Sight.LIVE, cwd, watch and watch.title, turn))
        if (watch := observer.watch(thread_id)) is None:
            return None
        memory = Memory(pid=event.pid, process=process, seat=mode, turn=own_turn_id(watch))
        memory.codex_home, memory.turn_offset = event.env.get("CODEX_HOME"), event.transcript_size
        memory.transcript = "" if event.agent_id else event.transcript_path
        if earlier := self._followers.get(thread_id):
            memory.posted = earlier.thread.memory.posted
        follower = self._follow(watch, memory)
        follower.exiting = process is None and not call.open and has_exited(event.pid)
        return follower

    def _belongs_elsewhere(self, call: Call, process: AgentProcess | None) -> bool:
        """Whether Codex's daemon ran this turn, or a watched agent started it as its own tool."""
        event, ancestors = call.event, process.ancestors() if process else ()
        caller = event.env.get("CODEX_THREAD_ID")
        others = [*self._observer.neighbours(), *self._observer.watches(ended=False)]
        for other in filter(None, [self._observer.neighbour(event.session_id), *others]):
            at_work = other.watched and other.running and not other.source.inferred
            if other.thread_id == event.session_id:
                on_daemon = other.source is Source.CODEX and other.sight is not Sight.FOREIGN
                if on_daemon and not (call.open or process) and event.turn in (None, other.turn_id):
                    return True
            elif at_work and (other.pid in ancestors or other.thread_id == caller):
                return True
        return False

    # ---- between calls ----

    async def _poll_for_ever(self) -> None:
        for count in itertools.count(1):
            if not (self._followers or self._server.unstored):
                self._needs_polling.clear()
                await self._needs_polling.wait()
            await asyncio.sleep(POLL_EVERY)
            try:
                self._server.replay(before=time.time() - FRESH)
                for follower in list(self._followers.values()):
                    if follower.busy or count % IDLE_POLL_EVERY == 0:
                        self._poll(follower)
            except sqlite3.OperationalError:  # to start over would close the socket meanwhile
                log.exception("Could not store what a hook told; trying again")

    def _poll(self, follower: "Follower") -> None:
        with self._transaction(follower.thread.id):
            if follower.thread.is_ours:
                follower.poll()
                self._clean_up(follower)
            else:
                self._drop(follower)

    def moved(self, watch: Watch) -> None:
        if follower := self._followers.get(watch.thread_id):
            with self._transaction(watch.thread_id):
                follower.refresh()
                self._clean_up(follower)

    def _clean_up(self, follower: "Follower") -> None:
        """Drops a follower that is done, but only once its queued message is withdrawn."""
        thread = follower.thread
        if thread.id in self._withdrawals:
            return
        if why := follower.writes.why_withdraw():
            self._withdrawals[thread.id] = asyncio.create_task(self._withdraw(follower, why))
        elif thread.exited or not thread.is_ours:
            self._drop(follower)

    async def _withdraw(self, follower: "Follower", why: str) -> None:
        try:
            async with follower.writes.queue_lock:
                await follower.writes.withdraw(why)
        except (AgentUnavailable, RpcError, KeyError, TypeError) as error:
            log.warning("Could not withdraw a queued message (%r); trying again", error)
            await asyncio.sleep(30)
        finally:
            del self._withdrawals[follower.thread.id]

    def _drop(self, follower: "Follower") -> None:
        follower.release_all()
        if self._followers.get(follower.thread.id) is follower:
            del self._followers[follower.thread.id]
            self._observer.remember(follower.thread.id, None)

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        follower = self._followers.get(watch.thread_id)
        if follower and not follower.thread.exited:
            return await follower.send(write, text)
        if write.sent_as is Action.ABORT:
            return Delivery.DELIVERED
        self._observer.observe(watch.thread_id, seen.Reach(CONTROLS))
        raise NotDelivered("exited")


def _worth_following(watch: Watch | None, call: Call) -> bool:
    """Whether the call is a reason to start following its thread."""
    event = call.event
    if event.name == "SessionEnd" or event.rejoined:
        return False
    if watch is None:
        # A baseline that starts from an idle thread takes all that is there as the owner's.
        idle = event.name == "SessionStart" and event.cause != "compact"
        at_work = bool(event.of_a_turn or event.agent_id or event.waker)
        return at_work or (idle and time.time() < event.at + FRESH)
    known = knows_turn(watch, event)
    if watch.sight is Sight.GONE:  # its owner has seen its last turn
        return event.of_a_turn and not known
    return call.open or watch.running or not (known and event.of_a_turn)
