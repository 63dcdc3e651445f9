"""All the threads of one agent that call us through hooks."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import CONTROLS, Action, Capability, Delivery, Sight, Source
from ....supervisor.model.watch import Watch
from ....supervisor.watching.sources import own_turn_id
from ...waiting import at_most
from .. import Agent, AgentUnavailable, NotDelivered, Observer
from ..codex.rpc import RpcError
from . import calls, turns
from .backlog import Backlog
from .calls import Call
from .events import Event
from .process import AgentProcess, Seat, has_exited
from .thread import Memory, Thread, recall

if TYPE_CHECKING:
    from .follower import Follower

log = logging.getLogger(__name__)

CAPABILITIES = frozenset(Capability) - {Capability.REVIEW, Capability.GET_STATE}
LOOK_EVERY = 1
IDLE_LOOKS_EVERY = 5  # looks
DAEMON_WAIT = 5
FRESH = 0.5  # seconds for which a hook waits, so that its agent has done nothing since
_REQUESTS = ("PermissionRequest", "Elicitation")


def _is_no_news(watch: Watch | None, event: Event, call: Call) -> bool:
    """Whether to leave a thread that has no follower as it is."""
    if event.name == "SessionEnd" or event.rejoined:
        return True
    if watch is None:
        # A baseline that starts from an idle thread takes all that is there as the owner's.
        idle = event.name == "SessionStart" and event.cause != "compact"
        at_work = event.of_a_turn or event.agent_id or event.waker
        return not (at_work or (idle and time.time() < event.at + FRESH))
    known = turns.is_known(watch, event)
    if watch.sight is Sight.GONE:  # its owner has seen its last turn
        return known or not event.of_a_turn
    return known and event.of_a_turn and not (call.open or watch.running)


class HookAgent(Agent):
    def __init__(
        self,
        source: Source,
        state_dir: Path,
        longest_wait: float,
        daemon_ready: asyncio.Event | None,
        observer: Observer,
    ) -> None:
        self._source, self._folder = source, state_dir / "hooks" / source
        self._longest_wait, self._daemon_ready = longest_wait, daemon_ready
        self._observer = observer
        self._followers: dict[str, Follower] = {}
        self._someone_came = asyncio.Event()
        self._backlog = Backlog(self._folder, self._hear)
        self._withdrawals: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        self._observer.offers(CAPABILITIES)
        if self._daemon_ready:  # the daemon's threads fire hooks too, and it has the better claim
            async with at_most(DAEMON_WAIT):
                await self._daemon_ready.wait()
        try:
            async with calls.answering(self._folder, self._answer):
                self._catch_up()
                await self._keep_looking()
        finally:
            self._followers.clear()
            for task in self._withdrawals.values():
                task.cancel()

    def _catch_up(self) -> None:
        observer, began_at = self._observer, time.time()
        by_thread: dict[str, list[Event]] = {}
        for event in (missed := calls.missed(self._folder)):
            if event.name == "UserPromptSubmit" and not event.agent_id:
                by_thread.pop(event.session_id, None)  # what came before it is over
            if not (event.waker or event.rejoined):
                by_thread.setdefault(event.session_id, []).append(event)
        with observer.together():
            for watch in observer.watches():
                self._restore(watch)
            for events in by_thread.values():
                # A first start pages only open requests.
                if observer.last_attached_at() or events[-1].name in _REQUESTS:
                    for event in events:
                        self._hear(event, Call())
            for follower in list(self._followers.values()):
                self._look(follower)
            observer.caught_up(began_at)
        for event in missed:
            if not (event.waker or event.rejoined):  # their hooks are about to call
                (self._folder / event.id).unlink(missing_ok=True)

    def _restore(self, watch: Watch) -> None:
        if memory := recall(self._observer, watch.thread_id):
            thread = self._follow(watch, memory).thread
            for write in watch.writes:
                if write.in_flight and write.sent_as is Action.STEER:
                    thread.settle(write.id, Delivery.UNKNOWN, "gap")

    def _follow(self, watch: Watch, memory: Memory) -> "Follower":
        from .follower import Follower  # a bot that no hook ever calls should not pay for it

        thread = Thread(self._observer, self._source, watch, memory, self._longest_wait)
        follower = self._followers[watch.thread_id] = Follower(thread)
        self._someone_came.set()
        return follower

    # ---- hooks ----

    def _answer(self, event: Event, call: Call) -> None:
        self._backlog.answer(event, call)
        if self._backlog.waiting:
            self._someone_came.set()

    @contextmanager
    def _together(self, thread_id: str) -> Iterator[None]:
        """If nothing can be stored, what we know of the thread goes back with its watch."""
        follower = self._followers.get(thread_id)
        try:
            with self._observer.together():
                yield
        except sqlite3.OperationalError:
            self._followers.pop(thread_id, None)
            if follower and (stored := recall(self._observer, thread_id)):
                follower.go_back_to(stored)
                self._followers[thread_id] = follower
            raise

    def _hear(self, event: Event, call: Call) -> None:
        with self._together(event.session_id):
            follower = self._followers.get(event.session_id)
            if follower and not self._is_ours(follower):
                self._drop(follower)
                follower = None
            if follower and not follower.exited and self._is_a_bystanders(follower, event):
                return
            if first := follower is None or follower.exited:
                follower = self._meet(event, call)
            if follower:
                follower.hear(event, call, first)
                self._tidy(follower)

    def _is_ours(self, follower: "Follower") -> bool:
        watch = follower.thread.watch
        return self._observer.watch(watch.thread_id) is watch and watch.watched

    def _is_a_bystanders(self, follower: "Follower", event: Event) -> bool:
        """A session can be resumed, even while it is open. It goes to the process that works."""
        memory = follower.thread.memory
        if memory.pid == event.pid:
            return False
        process, seat = AgentProcess.behind(event, self._source)
        if memory.process and memory.process.alive():
            if process and event.of_a_turn:
                follower.move(event.pid, process, seat)
                return False
            return event.name.startswith("Session") or bool(process and not event.agent_id)
        if process or event.name == "SessionStart":
            follower.note_exit()
            follower.look()
        return False

    def _meet(self, event: Event, call: Call) -> "Follower | None":
        observer, thread_id = self._observer, event.session_id
        watch = observer.watch(thread_id) or observer.neighbour(thread_id)
        # Claude Code's `cwd` follows the agent's `cd`.
        project = self._source is Source.CLAUDE_CODE and event.env.get("CLAUDE_PROJECT_DIR")
        cwd = watch.cwd if watch and watch.cwd else os.path.realpath(project or event.cwd)
        if _is_no_news(watch, event, call) or not observer.wants(thread_id, cwd):
            return None
        process, seat = AgentProcess.behind(event, self._source)
        if seat is Seat.SHARED or self._is_someone_elses(event, process, live=call.open):
            return None
        turn = turns.first_heard(watch, event)
        observer.observe(thread_id, seen.Snapshot(Sight.LIVE, cwd, watch and watch.title, turn))
        if (watch := observer.watch(thread_id)) is None:
            return None
        memory = Memory(event.pid, process, seat, "", event.env.get("CODEX_HOME"))
        memory.turn, memory.turn_offset = own_turn_id(watch), event.transcript_size
        memory.transcript = "" if event.agent_id else event.transcript_path
        if earlier := self._followers.get(thread_id):
            memory.posted = earlier.thread.memory.posted
        follower = self._follow(watch, memory)
        if process is None and not call.open and has_exited(event.pid):
            follower.note_exit()
        return follower

    def _is_someone_elses(self, event: Event, process: AgentProcess | None, live: bool) -> bool:
        """A run of the daemon's, or one that a watched agent has started as its own tool."""
        ancestors, caller = process.ancestors() if process else (), event.env.get("CODEX_THREAD_ID")
        for other in [*self._observer.neighbours(), *self._observer.watches()]:
            if other.thread_id == event.session_id:
                told = other.source is Source.CODEX and other.sight is not Sight.FOREIGN
                if told and not (live or process) and event.turn in (None, other.turn_id):
                    return True
                continue
            at_work = other.watched and other.running and not other.source.inferred
            if at_work and (other.pid in ancestors or other.thread_id == caller):
                return True
        return False

    # ---- between hooks ----

    async def _keep_looking(self) -> None:
        count = 0
        while True:
            if not (self._followers or self._backlog.waiting):
                self._someone_came.clear()
                await self._someone_came.wait()
            await asyncio.sleep(LOOK_EVERY)
            count += 1
            try:
                self._backlog.work_off(before=time.time() - FRESH)
                for follower in list(self._followers.values()):
                    if follower.busy or count % IDLE_LOOKS_EVERY == 0:
                        self._look(follower)
            except sqlite3.OperationalError:  # to start over would close the socket meanwhile
                log.exception("Could not store what a hook told; trying again")

    def _look(self, follower: "Follower") -> None:
        with self._together(follower.thread.watch.thread_id):
            if not self._is_ours(follower):
                self._drop(follower)
                return
            if not follower.exited:
                follower.look()
            self._tidy(follower)

    def moved(self, watch: Watch) -> None:
        if follower := self._followers.get(watch.thread_id):
            with self._together(watch.thread_id):
                follower.reconsider()
                self._tidy(follower)

    def _tidy(self, follower: "Follower") -> None:
        thread_id = follower.thread.watch.thread_id
        if thread_id in self._withdrawals:
            return
        if why := follower.control.why_withdraw(follower.exited):
            self._withdrawals[thread_id] = asyncio.create_task(self._withdraw(follower, why))
        elif follower.exited or not self._is_ours(follower):
            self._drop(follower)

    async def _withdraw(self, follower: "Follower", why: str) -> None:
        try:
            async with follower.control.queueing:
                await follower.control.withdraw(why)
        except (AgentUnavailable, RpcError, KeyError, TypeError) as error:
            log.warning("Could not withdraw a queued message (%r); trying again", error)
            await asyncio.sleep(30)
        finally:
            del self._withdrawals[follower.thread.watch.thread_id]

    def _drop(self, follower: "Follower") -> None:
        thread_id = follower.thread.watch.thread_id
        follower.let_all_go()
        if self._followers.get(thread_id) is follower:
            del self._followers[thread_id]
            self._observer.remember(thread_id, None)

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        follower = self._followers.get(watch.thread_id)
        if follower and not follower.exited:
            return await follower.send(write, text)
        if write.sent_as is Action.ABORT:
            return Delivery.DELIVERED
        self._observer.observe(watch.thread_id, seen.Reach(CONTROLS))
        raise NotDelivered("exited")
