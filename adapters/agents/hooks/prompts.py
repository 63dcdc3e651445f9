"""A hooked thread's approvals and questions, and the hooks that wait for their answers."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ....supervisor import observations as seen
from ....supervisor import waiting
from ....supervisor.commands import Write
from ....supervisor.requests import Request, RequestKind
from ....supervisor.vocabulary import Action, Delivery
from .. import NotDelivered
from . import decisions, tools
from .calls import Call
from .events import Event
from .process import Seat
from .thread import Asked, Thread

SIBLINGS = 2  # seconds within which the calls of one reply mostly start
LOOKS_OFTEN_FOR = 120
SELDOM = 15
_RESULT = re.compile(rb'"type": ?"(?:tool_result|\w+_call_output)"')
_SEARCHED = 2**21


def _moved_on(asked: Asked, event: Event) -> bool:
    """Whether this call comes after the answer. A slow model starts a sibling much later."""
    if event.at <= asked.at + SIBLINGS:
        return False
    since = event.transcript_size - asked.offset
    if not (asked.offset and 0 <= since <= _SEARCHED):
        return True
    try:
        with open(event.transcript_path, "rb") as file:
            file.seek(asked.offset)
            return _RESULT.search(file.read(since)) is not None
    except OSError:
        return True


class Prompts:
    def __init__(self, thread: Thread) -> None:
        self._thread, self._asked = thread, thread.memory.asked
        self._held: dict[str, tuple[Event, Call, float]] = {}  # each with when its wait began
        self._looked_at = 0.0
        self._approved: list[str] = []  # fingerprints of calls that have yet to end

    @property
    def _beside_dialog(self) -> bool:
        """Only Claude Code's TUI shows its own dialog while a hook waits."""
        return self._thread.claude and self._thread.memory.seat is Seat.TUI

    @property
    def stuck_at_keyboard(self) -> bool:
        return any(request.keyboard_only for request in self._thread.watch.requests.values())

    def take_calls(self) -> list[tuple[Event, Call]]:
        """For an abort to refuse them."""
        calls = [(event, call) for event, call, _ in self._held.values()]
        for key in list(self._held):
            del self._held[key]
            self._close(key)
        return calls

    def open(self, event: Event, call: Call) -> None:
        thread = self._thread
        request, since = tools.request(event, thread.watch.cwd), thread.rules.now
        if event.rejoined and request.key not in thread.watch.requests:
            return
        answerable = request.kind is not RequestKind.OTHER and not request.secret
        held = call.open and (self._beside_dialog or (answerable and self._worth_waiting(since)))
        if held:
            self._held[request.key] = event, call, since
            call.hold(partial(self._left, request.key), blocks_agent=not self._beside_dialog)
        elif thread.memory.seat is Seat.HEADLESS:
            return  # the agent decides by itself, at once
        self._asked[request.key] = Asked(tools.fingerprint(event), event.at, event.transcript_size)
        thread.tell(seen.RequestOpened(replace(request, keyboard_only=not held)))

    def _worth_waiting(self, since: float) -> bool:
        thread, step = self._thread, self._thread.rules
        headless = thread.memory.seat is Seat.HEADLESS
        if headless and step.now >= since + thread.longest_wait:
            return False
        return waiting.for_answer(step, only_when_away=not (headless and thread.claude))

    def _left(self, key: str, how: Delivery) -> None:
        """A hook that gave up leaves the dialog open. One that was ended went with its dialog."""
        self._held.pop(key, None)
        if how is Delivery.NOT_DELIVERED:
            self.reconsider(hooks_may_return=False)
        else:
            self._close(key)

    def _close(self, key: str) -> None:
        self._asked.pop(key, None)
        if held := self._held.pop(key, None):
            held[1].release()
        if key in self._thread.watch.requests:
            self._thread.tell(seen.RequestClosed(key, answered=True))

    def close_all(self) -> None:
        for key in list(self._asked):
            self._close(key)

    def tool_used(self, event: Event) -> None:
        if event.name == "PreToolUse":
            over = [k for k in self._at_keyboard(event.origin) if _moved_on(self._asked[k], event)]
        elif (same := tools.fingerprint(event)) in self._approved:  # and not a twin that still asks
            self._approved.remove(same)
            return
        else:
            over = [key for key, asked in self._asked.items() if asked.fingerprint == same][:1]
        for key in over:
            self._close(key)

    def keyboard_free(self, origin: str | None = None) -> None:
        """No dialog is open, or none of `origin`. A sub-agent's does not close with the turn."""
        self._approved.clear()
        for key in self._at_keyboard(origin):
            self._close(key)

    def _at_keyboard(self, origin: str | None) -> list[str]:
        return [
            key
            for key, request in self._thread.watch.requests.items()
            if key in self._asked and request.keyboard_only and origin in (None, request.origin)
        ]

    def reconsider(self, hooks_may_return: bool) -> None:
        """Let go of each hook that is no longer worth the wait."""
        thread = self._thread
        for key in list(self._asked):
            request = thread.watch.requests.get(key)
            if request and self._can_stand(request, hooks_may_return):
                continue
            if request is None or thread.memory.seat is Seat.HEADLESS:
                self._close(key)
                continue
            if held := self._held.pop(key, None):
                held[1].release()
            thread.tell(seen.RequestOpened(replace(request, keyboard_only=True)))

    def _can_stand(self, request: Request, hooks_may_return: bool) -> bool:
        if request.key not in self._held:
            return request.keyboard_only or (hooks_may_return and self._beside_dialog)
        writes = (write for write in self._thread.watch.writes if write.in_flight)
        settling = any(write.sent_as in (Action.ANSWER, Action.ABORT) for write in writes)
        return self._beside_dialog or settling or self._worth_waiting(self._held[request.key][2])

    def look_for_a_yes(self, now: bool = False) -> None:
        process, at = self._thread.memory.process, time.time()
        seldom = at < self._looked_at + SELDOM
        for key, asked in list(self._asked.items()):
            request = self._thread.watch.requests.get(key)
            if not (process and request and request.kind is RequestKind.COMMAND):
                continue
            shown = self._beside_dialog or request.keyboard_only
            if shown and (now or not seldom or at < asked.at + LOOKS_OFTEN_FOR):
                self._looked_at = at
                if process.runs(request.text, asked.at):
                    self._close(key)

    async def answer(self, write: Write, hooks_may_return: Callable[[], bool]) -> None:
        assert write.answer
        key = write.answer.request.key
        while key not in self._held and self._beside_dialog and hooks_may_return():
            await asyncio.sleep(0.05)  # we have just started, and its hook is on its way back
        self.look_for_a_yes(now=True)
        if key not in self._held:
            raise NotDelivered("overtaken")
        event, call, _ = self._held[key]
        runs = write.answer.approve and not write.answer.values

        def ended(delivery: Delivery) -> None:
            self._held.pop(key, None)
            self._thread.settle(write.id, delivery)
            if delivery is Delivery.DELIVERED:
                self._approved += [tools.fingerprint(event)] if runs else []
                self._close(key)

        call.decide(decisions.answer(event.name, write), ended)
