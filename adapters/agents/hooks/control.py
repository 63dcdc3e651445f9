"""Steers, aborts and next instructions, each handed to the first hook that can carry it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Delivery, TurnStatus
from ....supervisor.watching import hook_waits
from ....templates.words import say
from ...waiting import at_most
from .. import NotDelivered
from ..transcripts.shapes import count, table
from . import decisions, queue, turns
from .calls import Call
from .events import Event
from .process import Seat
from .thread import Posted, Thread

MOST_IDLE_ROUNDS = 8  # Claude Code drops the next continuation without a word
WAKER_LAG = 3  # the waker starts beside the Stop hook, and may reach us after it
QUEUE_WAIT = 40
SHORT_SLEEP = 60  # for which a message can well wait


@dataclass
class Sleep:
    """Codex sleeps to wait for an answer, and fires no hook until it wakes."""

    event: Event
    call: Call
    until: float


class Control:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        # Only in memory, so that no restart can hand one over a second time.
        self._steers: list[tuple[Write, str]] = []
        self._stop: tuple[Call, float] | None = None  # with when its wait began
        self._sleep: Sleep | None = None
        self._waker: Call | None = None
        self._waker_came = asyncio.Event()
        self._waker_due_by = time.monotonic() + WAKER_LAG
        self.queueing = asyncio.Lock()

    # ---- hooks that come by ----

    def halts(self, event: Event, call: Call) -> bool:
        """Whether the turn is aborted, in which case the hook is told to stop what it can."""
        thread, abort = self._thread, self._thread.abort
        if abort is None:
            return False
        turn = thread.watch.turn_id

        def ended(delivery: Delivery) -> None:
            if delivery is Delivery.DELIVERED:
                thread.settle(abort.id, delivery)
                if thread.claude and not event.agent_id and thread.watch.turn_id == turn:
                    turns.end(thread, seen.TurnReport("", TurnStatus.INTERRUPTED))

        if message := decisions.halt(thread.source, event.name):
            call.decide(message, ended)
        return True

    def steers(self, event: Event, call: Call, otherwise: Callable[[], None] | None = None) -> bool:
        """Whether this hook was given a waiting steer. If it drops it, `otherwise` is called."""
        thread, turn = self._thread, self._thread.watch.turn_id
        wanted = {w.id for w in thread.watch.writes if w.in_flight and not w.dismissed}
        steers = [(w, text) for w, text in self._steers if w.id in wanted and w.turn == turn]
        at_stop = event.name == "Stop"
        if event.agent_id or not (steers and call.open) or (at_stop and self._capped):
            return False
        self._steers, text = [], "\n\n".join(text for _, text in steers)

        def ended(delivery: Delivery) -> None:
            if delivery is Delivery.NOT_DELIVERED:
                self._steers[:0] = steers
            else:
                thread.memory.idle_rounds += at_stop
                for write, _ in steers:
                    thread.settle(write.id, delivery)
            if delivery is not Delivery.DELIVERED and otherwise:
                otherwise()

        call.decide(decisions.go_on(text) if at_stop else decisions.note(event.name, text), ended)
        return True

    def sleeps(self, event: Event, call: Call) -> None:
        """Its hook does the waiting if it can, since a hook can be handed the answer."""
        if not self.steers(event, call):
            seconds = count(table(event.tool_input).get("duration_ms")) / 1000
            self._sleep = Sleep(event, call, self._thread.rules.now + seconds)
            if self._awaits_answer:
                call.hold()

    @property
    def _awaits_answer(self) -> bool:
        thread = self._thread
        asks = any(request.mid_turn for request in thread.watch.requests.values())
        return asks and hook_waits.for_answer(thread.rules, only_when_away=True)

    @property
    def asleep(self) -> bool:
        sleep, thread = self._sleep, self._thread
        out_of_reach = sleep and not (sleep.call.held and sleep.call.open) and thread.watch.running
        return bool(sleep and out_of_reach and thread.rules.now < sleep.until - SHORT_SLEEP)

    def wake(self) -> None:
        if self._sleep:
            self._sleep.call.release()
        self._sleep = None

    def take_calls(self) -> list[tuple[Event, Call]]:
        """For an abort to refuse them."""
        sleep, self._sleep = self._sleep, None
        return [(sleep.event, sleep.call)] if sleep and sleep.call.open else []

    def turn_over(self, event: Event, call: Call) -> None:
        """A TUI is never kept waiting: its owner may want to type."""
        self.expect_waker()
        thread = self._thread
        holdable = event.name == "Stop" and call.open and thread.memory.seat is not Seat.TUI
        if holdable and not self._capped and hook_waits.for_instruction(thread.rules):
            self._let_stop()
            self._stop = call, thread.rules.now
            call.hold()

    def expect_waker(self) -> None:
        self._waker_due_by = time.monotonic() + WAKER_LAG

    def keep_waker(self, call: Call) -> None:
        """Any one can wake the TUI, and they do not end by themselves."""
        if self._waker:
            self._waker.release()
        self._waker = call
        call.hold(blocks_agent=False)
        self._waker_came.set()

    def reconsider(self) -> None:
        if (sleep := self._sleep) and sleep.call.held and sleep.call.open:
            sending = any(write.in_flight for write in self._thread.watch.writes)
            if self._thread.rules.now >= sleep.until:
                sleep.call.decide(decisions.note("PreToolUse", say("answers.slept")), None)
            elif not (sending or self._awaits_answer):
                sleep.call.release()
        if self._stop:
            step = self._thread.rules
            overdue = step.now >= self._stop[1] + self._thread.longest_wait
            if overdue or not (self._stop[0].open and hook_waits.for_instruction(step)):
                self._let_stop()

    def let_all_go(self) -> None:
        self._let_stop()
        self.wake()
        if self._waker:
            self._waker.release()

    def _let_stop(self) -> None:
        if self._stop:
            self._stop[0].release()
        self._stop = None

    # ---- writes ----

    @property
    def _capped(self) -> bool:
        return self._thread.claude and self._thread.memory.idle_rounds >= MOST_IDLE_ROUNDS

    @property
    def hooks_may_return(self) -> bool:
        return time.monotonic() < self._waker_due_by

    @property
    def busy(self) -> bool:
        return bool(self._stop) or time.monotonic() < self._waker_due_by + WAKER_LAG

    @property
    def can_start_turn(self) -> bool:
        thread, seat = self._thread, self._thread.memory.seat
        if thread.watch.turn and thread.watch.turn.plan:
            return False  # only Codex's own dialog can leave plan mode
        if self._stop or self._capped:
            return not self._capped
        if thread.claude:
            waker = self._waker is not None and self._waker.open
            return seat is Seat.TUI and (waker or self.hooks_may_return)
        # After an interrupt, Codex leaves its queue alone until a person's turn has ended.
        turn = thread.watch.turn
        return seat is not Seat.HEADLESS and not (turn and turn.status is TurnStatus.INTERRUPTED)

    def steer(self, write: Write, text: str) -> None:
        self._steers.append((write, text))
        if self._sleep and self.steers(self._sleep.event, self._sleep.call):
            self._sleep = None

    async def start_turn(self, write: Write, text: str) -> None:
        thread, memory = self._thread, self._thread.memory
        if thread.claude and not self._stop and not (self._waker and self._waker.open):
            self._waker_came.clear()
            async with at_most(WAKER_LAG):
                await self._waker_came.wait()
        if thread.watch.running or thread.watch.turn_id != write.turn or thread.abort:
            raise NotDelivered("overtaken")
        if self._stop:
            (call, _), self._stop = self._stop, None
            call.decide(decisions.go_on(text), lambda delivery: self._sent_on(write, delivery))
            return
        posted = Posted(write.id, text.partition("\n")[0], write.turn, time.time())
        if not thread.claude:
            async with self.queueing:
                await self.withdraw()
                memory.posted = posted
                thread.save()  # first, so that a restart can withdraw it
                try:
                    await queue.add(memory.codex_home, thread.watch.thread_id, write.id, text)
                except NotDelivered:
                    memory.posted = None
                    raise
        elif self._waker and self._waker.open:
            memory.posted = posted
            memory.idle_rounds += 1
            thread.save()
            self._waker.decide(decisions.wake(text), lambda delivery: self._woken(write, delivery))
        else:
            raise NotDelivered("detached")

    def _sent_on(self, write: Write, delivery: Delivery) -> None:
        thread = self._thread
        with thread.observer.together():
            if delivery is Delivery.DELIVERED and thread.watch.turn_id == write.turn:
                thread.memory.idle_rounds += 1
                turns.begin(thread)
                thread.save()
            thread.settle(write.id, delivery)

    def _woken(self, write: Write, delivery: Delivery) -> None:
        if delivery is not Delivery.DELIVERED:  # otherwise the prompt that follows is the proof
            self._thread.settle(write.id, delivery)

    def why_withdraw(self, exited: bool) -> str | None:
        watch, posted = self._thread.watch, self._thread.memory.posted
        if posted is None or posted.taken or self._thread.claude:
            return None
        if exited:
            return "exited"
        if watch.turn_id != posted.turn or watch.attempt.end or not watch.watched:
            return "overtaken"
        return "unread" if time.time() > posted.at + QUEUE_WAIT else None

    async def withdraw(self, why: str = "overtaken") -> None:
        """Call with `queueing` held."""
        thread, memory = self._thread, self._thread.memory
        if (posted := memory.posted) and not posted.taken:
            if await queue.withdraw(memory.codex_home, thread.watch.thread_id, posted.write_id):
                thread.settle(posted.write_id, Delivery.NOT_DELIVERED, why)
            posted.taken = True
            thread.save()
