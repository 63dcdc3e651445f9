"""Hands steers, aborts and next instructions to the first hook that can carry them."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Delivery, TurnStatus
from ....supervisor.model.observations import TurnReport
from ....supervisor.watching import hook_waits
from ....templates.words import say
from ...waiting import at_most
from .. import NotDelivered
from ..sanitizing import count, table
from . import decisions, queue
from .calls import Call
from .process import Mode
from .thread import HOOK_LAG, PostedMessage, Thread

MOST_IDLE_ROUNDS = 8  # Claude Code silently drops the next continuation
QUEUE_WAIT = 40
SHORT_SLEEP = 60  # a message can wait this long for a sleep to end


class Writes:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        # Steers are only in memory, so that no restart can hand one over a second time.
        self._steers: list[tuple[Write, str]] = []
        self.held_stop: Call | None = None  # keeps a run alive for its next instruction
        self._sleep: Call | None = None  # of Codex's sleep tool, during which no hook fires
        self._waker: Call | None = None  # can start a turn in Claude Code's idle TUI
        self._waker_came = asyncio.Event()
        self.queue_lock = asyncio.Lock()

    # ---- aborts and steers ----

    def enforce_abort(self, call: Call) -> bool:
        """Returns whether the turn is aborted. If so, the hook is told to stop what it can."""
        thread, abort, turn = self._thread, self._thread.abort, self._thread.watch.turn_id
        if abort is None:
            return False

        def ended(delivery: Delivery) -> None:
            if delivery is Delivery.DELIVERED:
                thread.settle(abort.id, delivery)
                if thread.claude and not call.event.agent_id and thread.watch.turn_id == turn:
                    thread.end_turn(TurnReport("", TurnStatus.INTERRUPTED))

        if message := decisions.abort(call.event.name, thread.claude):
            call.decide(message, ended)
        return True

    def steer(self, write: Write, text: str) -> None:
        self._steers.append((write, text))
        if self._sleep and self.pass_steers(self._sleep):
            self._sleep = None

    def pass_steers(self, call: Call, if_dropped: Callable[[], None] | None = None) -> bool:
        """Gives the waiting steers to this hook, and returns whether it was given any."""
        thread, turn = self._thread, self._thread.watch.turn_id
        wanted = {w.id for w in thread.watch.writes if w.in_flight and not w.dismissed}
        steers = [(w, text) for w, text in self._steers if w.id in wanted and w.turn == turn]
        at_stop = call.event.name == "Stop"
        if call.event.agent_id or not (steers and call.open) or (at_stop and self._capped):
            return False
        self._steers, text = [], "\n\n".join(text for _, text in steers)

        def ended(delivery: Delivery) -> None:
            if delivery is Delivery.NOT_DELIVERED:
                self._steers[:0] = steers
            else:
                thread.memory.idle_rounds += at_stop
                for write, _ in steers:
                    thread.settle(write.id, delivery)
            if delivery is not Delivery.DELIVERED and if_dropped:
                if_dropped()

        call.decide(decisions.message(call.event.name, text), ended)
        return True

    # ---- hooks that are held for a write ----

    def begin_sleep(self, call: Call) -> None:
        """Holds the hook of a sleep in which Codex awaits an answer, so that it can carry one."""
        if not self.pass_steers(call):
            seconds = count(table(call.event.tool_input).get("duration_ms")) / 1000
            self._sleep, call.deadline = call, self._thread.rules.now + seconds
            if self._awaits_answer:
                call.hold()

    def end_sleep(self) -> None:
        if self._sleep:
            self._sleep.release()
        self._sleep = None

    @property
    def _awaits_answer(self) -> bool:
        asks = any(request.mid_turn for request in self._thread.watch.requests.values())
        return asks and hook_waits.for_answer(self._thread.rules, only_when_away=True)

    @property
    def asleep(self) -> bool:
        """Whether Codex is in a long sleep in which no hook of ours waits."""
        if not self._sleep or self._sleep.waiting or not self._thread.watch.running:
            return False
        return self._thread.rules.now < self._sleep.deadline - SHORT_SLEEP

    def take_held(self) -> list[Call]:
        """Gives up the sleep's hook, for an abort to refuse it."""
        sleep, self._sleep = self._sleep, None
        return [sleep] if sleep and sleep.open else []

    def hold_stop(self, call: Call) -> None:
        """Holds a Stop hook for the next instruction, but not in a TUI, where someone may type."""
        thread = self._thread
        holdable = call.event.name == "Stop" and call.open and thread.memory.mode is not Mode.TUI
        if holdable and not self._capped and hook_waits.for_instruction(thread.rules):
            self._release_stop()
            self.held_stop, call.deadline = call, thread.rules.now + thread.longest_wait
            call.hold()

    def _release_stop(self) -> None:
        if self.held_stop:
            self.held_stop.release()
        self.held_stop = None

    def hold_waker(self, call: Call) -> None:
        """Holds this waker, and releases the last one, which would not end by itself."""
        if self._waker:
            self._waker.release()
        self._waker = call
        call.hold(blocks_agent=False)
        self._waker_came.set()

    def refresh(self) -> None:
        thread = self._thread
        if (sleep := self._sleep) and sleep.waiting:
            sending = any(write.in_flight for write in thread.watch.writes)
            if thread.rules.now >= sleep.deadline:
                sleep.decide(decisions.message("PreToolUse", say("agent.slept")))
            elif not (sending or self._awaits_answer):
                sleep.release()
        if stop := self.held_stop:
            step = thread.rules
            if step.now >= stop.deadline or not (stop.open and hook_waits.for_instruction(step)):
                self._release_stop()

    def release_all(self) -> None:
        self._release_stop()
        self.end_sleep()
        if self._waker:
            self._waker.release()

    # ---- the next turn ----

    @property
    def _capped(self) -> bool:
        return self._thread.claude and self._thread.memory.idle_rounds >= MOST_IDLE_ROUNDS

    @property
    def _has_waker(self) -> bool:
        return self._waker is not None and self._waker.open

    @property
    def can_start_turn(self) -> bool:
        thread, turn = self._thread, self._thread.watch.turn
        if self._capped or (turn and turn.plan):  # only Codex's own dialog can leave plan mode
            return False
        if self.held_stop:
            return True
        if thread.claude:
            return thread.memory.mode is Mode.TUI and (self._has_waker or thread.expects_hooks)
        # After an interrupt, Codex leaves its queue alone until a person's turn has ended.
        interrupted = turn and turn.status is TurnStatus.INTERRUPTED
        return thread.memory.mode is not Mode.HEADLESS and not interrupted

    async def start_turn(self, write: Write, text: str) -> None:
        """Sends the text through a held Stop hook, or else Codex's queue or Claude Code's waker."""
        thread, memory = self._thread, self._thread.memory
        if thread.claude and not (self.held_stop or self._has_waker):
            self._waker_came.clear()
            async with at_most(HOOK_LAG):
                await self._waker_came.wait()
        if thread.watch.running or thread.watch.turn_id != write.turn or thread.abort:
            raise NotDelivered("overtaken")
        posted = PostedMessage(write.id, text.partition("\n")[0], write.turn, time.time())
        if stop := self.held_stop:
            self.held_stop = None
            stop.decide(decisions.message("Stop", text), partial(self._continued, write))
        elif not thread.claude:
            async with self.queue_lock:
                await self.withdraw("overtaken")
                memory.posted = posted
                thread.save()  # first, so that a restart can withdraw it
                try:
                    await queue.add(memory.codex_home, thread.id, write.id, text)
                except NotDelivered:
                    memory.posted = None
                    raise
        elif self._waker and self._waker.open:
            memory.posted = posted
            memory.idle_rounds += 1
            thread.save()
            self._waker.decide(decisions.wake(text), partial(self._woken, write))
        else:
            raise NotDelivered("detached")

    def _continued(self, write: Write, delivery: Delivery) -> None:
        thread = self._thread
        with thread.observer.together():
            if delivery is Delivery.DELIVERED and thread.watch.turn_id == write.turn:
                thread.memory.idle_rounds += 1
                thread.begin_turn()
                thread.save()
            thread.settle(write.id, delivery)

    def _woken(self, write: Write, delivery: Delivery) -> None:
        if delivery is not Delivery.DELIVERED:  # otherwise the prompt that follows is the proof
            self._thread.settle(write.id, delivery)

    def why_withdraw(self) -> str | None:
        """Why our message must leave Codex's queue, or None if it may stay."""
        watch, posted = self._thread.watch, self._thread.memory.posted
        if posted is None or posted.taken or self._thread.claude:
            return None
        if self._thread.exited:
            return "exited"
        if watch.turn_id != posted.turn or watch.attempt.end or not watch.watched:
            return "overtaken"
        return "unread" if time.time() > posted.at + QUEUE_WAIT else None

    async def withdraw(self, why: str) -> None:
        """Takes our message out of Codex's queue. The caller must hold `queue_lock`."""
        thread, memory = self._thread, self._thread.memory
        if (posted := memory.posted) and not posted.taken:
            if await queue.withdraw(memory.codex_home, thread.id, posted.write_id):
                thread.settle(posted.write_id, Delivery.NOT_DELIVERED, why)
            posted.taken = True
            thread.save()
