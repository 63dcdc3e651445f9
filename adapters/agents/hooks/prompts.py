"""A hooked thread's approvals and questions, and the hooks that wait for their answers."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Action, Delivery
from ....supervisor.model.requests import Request, RequestKind
from ....supervisor.watching import hook_waits
from .. import NotDelivered
from . import decisions, tools
from .calls import Call
from .dialog import Dialog
from .events import Event
from .process import Seat
from .receipts import Receipts
from .thread import Asked, Thread

SIBLINGS = 2  # seconds within which the calls of one reply mostly start
LOOKS_OFTEN_FOR = 120
SELDOM = 15
MOST_KEPT = 50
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
        self._thread, self._receipts = thread, Receipts(thread)
        self._held: dict[str, tuple[Event, Call, float]] = {}  # each with when its wait began
        self._dialogs: dict[str, Dialog] = {}
        self._calls: dict[str, str] = {}  # fingerprints by id, which no request carries
        self._looked_at = 0.0
        self._approved: list[str] = []  # fingerprints of calls that have yet to end

    @property
    def _asked(self) -> dict[str, Asked]:
        return self._thread.memory.asked

    @property
    def _attended(self) -> bool:
        return self._thread.memory.seat is not Seat.HEADLESS

    def _beside_dialog(self, asked: Asked) -> bool:
        """Only Claude Code's TUI shows its own dialog while a hook waits, and never a form."""
        return self._thread.claude and self._thread.memory.seat is Seat.TUI and not asked.form

    @property
    def busy(self) -> bool:
        return self._receipts.busy

    @property
    def stuck_at_keyboard(self) -> bool:
        return bool(self._at_keyboard(None))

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
        asked = self._asked.get(request.key) or self._note(event)
        beside = self._beside_dialog(asked)
        answerable = request.kind is not RequestKind.OTHER and not request.secret
        held = call.open and (beside or (answerable and self._worth_waiting(since)))
        if held:
            self._held[request.key] = event, call, since
            call.hold(partial(self._left, request.key), blocks_agent=not beside)
        elif not self._attended:
            return  # the agent decides by itself, at once
        if beside:
            self._dialogs[request.key] = Dialog(event, asked.call_id)
        self._asked[request.key] = asked
        thread.tell(seen.RequestOpened(replace(request, keyboard_only=not held)))

    def _note(self, event: Event) -> Asked:
        same = tools.fingerprint(event)
        call_id = next((known for known, other in self._calls.items() if other == same), "")
        self._calls.pop(call_id, None)
        return Asked(same, event.at, event.transcript_size, event.name == tools.FORM, call_id)

    def _worth_waiting(self, since: float) -> bool:
        thread, step = self._thread, self._thread.rules
        if not self._attended and step.now >= since + thread.longest_wait:
            return False
        return hook_waits.for_answer(step, only_when_away=self._attended or not thread.claude)

    def _left(self, key: str, how: Delivery) -> None:
        """A hook that gave up leaves the dialog open. One that was ended went with its dialog."""
        self._held.pop(key, None)
        if how is Delivery.NOT_DELIVERED:
            self.reconsider(hooks_may_return=False)
        else:
            self._close(key)

    def _close(self, key: str, answered: bool = False) -> None:
        """`answered` says that the agent was seen to get an answer which was not ours."""
        self._asked.pop(key, None)
        self._dialogs.pop(key, None)
        if held := self._held.pop(key, None):
            held[1].release()
        if key in self._thread.watch.requests:
            self._thread.tell(seen.RequestClosed(key, answered and self._attended))

    def close_all(self) -> None:
        for key in list(self._asked):
            self._close(key)

    def tool_begins(self, event: Event) -> None:
        if event.tool_use_id:
            self._calls[event.tool_use_id] = tools.fingerprint(event)
            self._calls = dict([*self._calls.items()][-MOST_KEPT:])
        for key in self._at_keyboard(event.origin):
            if _moved_on(self._asked[key], event):
                self._close(key, answered=True)

    def tool_ended(self, event: Event) -> None:
        """Or a form's."""
        self._calls.pop(event.tool_use_id, None)
        if (same := tools.fingerprint(event)) in self._approved:  # and not a twin that still asks
            self._approved.remove(same)
            self._receipts.call_ended(same)
        elif over := [key for key, asked in self._asked.items() if asked.fingerprint == same]:
            self._close(over[0], answered=True)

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
            if request is None or not self._attended:
                self._close(key)
                continue
            if held := self._held.pop(key, None):
                held[1].release()
            thread.tell(seen.RequestOpened(replace(request, keyboard_only=True)))

    def _can_stand(self, request: Request, hooks_may_return: bool) -> bool:
        beside = self._beside_dialog(self._asked[request.key])
        if request.key not in self._held:
            return request.keyboard_only or (hooks_may_return and beside)
        writes = (write for write in self._thread.watch.writes if write.in_flight)
        settling = any(write.sent_as in (Action.ANSWER, Action.ABORT) for write in writes)
        return beside or settling or self._worth_waiting(self._held[request.key][2])

    def look(self, now: bool = False) -> None:
        """For what was answered at the keyboard, which fires no hook."""
        memory, at = self._thread.memory, time.time()
        seldom = at < self._looked_at + SELDOM
        self._receipts.look()
        for key, asked in list(self._asked.items()):
            request = self._thread.watch.requests.get(key)
            if dialog := self._dialogs.get(key):
                dialog.look()
                if dialog.over:
                    self._close(key, answered=dialog.answered_by != "hook")
                    continue
            if not (memory.process and request and request.kind is RequestKind.COMMAND):
                continue
            shown = self._beside_dialog(asked) or request.keyboard_only
            if shown and (now or not seldom or at < asked.at + LOOKS_OFTEN_FOR):
                self._looked_at = at
                if memory.process.runs(request.text, asked.at):
                    self._close(key, answered=True)

    async def answer(self, write: Write, hooks_may_return: Callable[[], bool]) -> None:
        assert write.answer
        request = write.answer.request
        key, asked = request.key, self._asked.get(request.key)
        while asked and key not in self._held and self._beside_dialog(asked) and hooks_may_return():
            await asyncio.sleep(0.05)  # we have just started, and its hook is on its way back
        self.look(now=True)
        if not (asked and key in self._held):
            raise NotDelivered("overtaken" if self._attended else "detached")
        event, call, _ = self._held[key]
        dialog = self._dialogs.pop(key, None)
        runs = write.answer.approve and not (write.answer.values or asked.form)

        def ended(delivery: Delivery) -> None:
            self._held.pop(key, None)
            if dialog and delivery is not Delivery.NOT_DELIVERED:
                command = request.text if request.kind is RequestKind.COMMAND else ""
                self._receipts.expect(write, dialog, asked.fingerprint, command)
            else:
                self._thread.settle(write.id, delivery)
            if delivery is Delivery.DELIVERED:
                self._approved += [asked.fingerprint] if runs else []
                self._close(key)

        call.decide(decisions.answer(event, write), ended)
