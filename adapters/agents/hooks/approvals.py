"""A hooked thread's approvals and questions, and the hooks that wait for their answers.

In Claude Code's TUI, the keyboard and the hook race to answer. A hook that has lost is not told
so, and often not ended. Only Claude Code's files show who won.
"""

import asyncio
import re
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Action, Delivery
from ....supervisor.model.requests import Request, RequestKind
from ....supervisor.watching import hook_waits
from .. import NotDelivered
from ..sanitizing import table, tables
from ..transcripts.claude import shows_dialog
from ..transcripts.tail import Tail
from . import decisions
from .calls import Call
from .events import FORM, Event
from .process import Mode
from .thread import READ_AT_ONCE, OpenRequest, Thread, read_range

SIBLINGS = 2  # seconds within which the tool calls of one reply mostly start
POLL_OFTEN_FOR = 120
SLOW_POLL_EVERY = 15
PROOF_WAIT = 10
KEPT_CALLS = 50
KEPT_ANSWERS = 20
_RESULT = re.compile(rb'"type": ?"(?:tool_result|\w+_call_output)"')


class Dialog:
    """A dialog in Claude Code's TUI, as the session's status and its transcript show it."""

    def __init__(self, event: Event, call_id: str) -> None:
        self._event, self._call_id = event, call_id
        self._shown = event.name == "Notification"
        self.closed = self.call_started = False
        self.answered_by: str | None = None  # "hook", or whatever else the transcript names
        if event.agent_id:
            own_file = f"subagents/agent-{event.agent_id}.jsonl"
            self._tail = Tail.at_end(Path(event.transcript_path.removesuffix(".jsonl"), own_file))
        else:
            self._tail = Tail.at_end(Path(event.transcript_path), before=event.transcript_size)

    def poll(self) -> None:
        if not (event := self._event).agent_id:  # the status is the whole session's
            waiting = shows_dialog(event.transcript_path, event.session_id, event.pid)
            self.closed |= self._shown and waiting is False
            self._shown |= bool(waiting)
        for record in self._tail.records(READ_AT_ONCE) if self._call_id else ():
            results = tables(table(record.get("message")).get("content"))
            if any(result.get("tool_use_id") == self._call_id for result in results):
                self.closed = True
                self.answered_by = table(record.get("permissionDecision")).get("source")
            elif (record.get("type"), record.get("toolUseId")) == ("call-started", self._call_id):
                self.closed = self.call_started = True


@dataclass
class UnprovenAnswer:
    """An answer that a hook has passed to a dialog, until we see whether it won the race."""

    write: Write
    dialog: Dialog
    fingerprint: str
    at: float
    due_by: float | None  # None once it has been reported as unknown


class Approvals:
    def __init__(self, thread: Thread) -> None:
        self._thread, self._memory = thread, thread.memory
        self._held: dict[str, Call] = {}  # by the request's key
        self._dialogs: dict[str, Dialog] = {}  # by the request's key
        self._calls: dict[str, str] = {}  # fingerprints by call id, which no request carries
        self._approved: list[str] = []  # fingerprints of calls that have yet to end
        self._unproven: list[UnprovenAnswer] = []
        self._polled_at = 0.0

    @property
    def _attended(self) -> bool:
        return self._memory.mode is not Mode.HEADLESS

    def _races(self, asked: OpenRequest) -> bool:
        """Whether the keyboard can answer while the hook waits, as only in Claude Code's TUI."""
        return self._thread.claude and self._memory.mode is Mode.TUI and not asked.form

    def keyboard_only(self, origin: str | None = None) -> list[str]:
        """The keys of the requests that no hook waits for: all of them, or those of `origin`."""
        return [
            key
            for key, request in self._thread.watch.requests.items()
            if key in self._memory.asked and request.keyboard_only
            if origin in (None, request.origin)
        ]

    # ---- opening and closing requests ----

    def open(self, call: Call) -> None:
        thread, event = self._thread, call.event
        request = event.as_request(thread.watch.cwd)
        if event.rejoined and request.key not in thread.watch.requests:
            return
        asked = self._memory.asked.get(request.key) or self._new_request(event)
        races, call.deadline = self._races(asked), thread.rules.now + thread.longest_wait
        answerable = request.kind is not RequestKind.OTHER and not request.secret
        held = call.open and (races or (answerable and self._worth_holding(call)))
        if held:
            self._held[request.key] = call
            call.hold(partial(self._hook_left, request.key), blocks_agent=not races)
        elif not self._attended:
            return  # the agent decides by itself, at once
        if races:
            self._dialogs[request.key] = Dialog(event, asked.call_id)
        self._memory.asked[request.key] = asked
        thread.observe(seen.RequestOpened(replace(request, keyboard_only=not held)))

    def _new_request(self, event: Event) -> OpenRequest:
        same = event.fingerprint
        call_id = next((known for known, other in self._calls.items() if other == same), "")
        self._calls.pop(call_id, None)
        return OpenRequest(same, event.at, event.transcript_size, event.name == FORM, call_id)

    def _worth_holding(self, call: Call) -> bool:
        thread, step = self._thread, self._thread.rules
        if not self._attended and step.now >= call.deadline:
            return False
        return hook_waits.for_answer(step, only_when_away=self._attended or not thread.claude)

    def _hook_left(self, key: str, how: Delivery) -> None:
        """Closes the request if its hook was killed. If the hook gave up, the dialog stays open."""
        self._held.pop(key, None)
        if how is Delivery.NOT_DELIVERED:
            self.refresh(expects_hooks=False)
        else:
            self._close(key)

    def _close(self, key: str, answered: bool = False) -> None:
        """`answered` says that the agent was seen to get an answer which was not ours."""
        self._memory.asked.pop(key, None)
        self._dialogs.pop(key, None)
        if call := self._held.pop(key, None):
            call.release()
        if key in self._thread.watch.requests:
            self._thread.observe(seen.RequestClosed(key, answered and self._attended))

    def close_all(self) -> None:
        for key in list(self._memory.asked):
            self._close(key)

    def take_held(self) -> list[Call]:
        """Closes the held hooks' requests, and gives up the hooks for an abort to refuse them."""
        held, self._held = self._held, {}  # first, or closing would release them
        for key in held:
            self._close(key)
        return list(held.values())

    def refresh(self, expects_hooks: bool) -> None:
        """Releases each hook that is no longer worth the wait, and leaves it to the keyboard."""
        for key in list(self._memory.asked):
            request = self._thread.watch.requests.get(key)
            if request and self._stays_as_it_is(request, expects_hooks):
                continue
            if request is None or not self._attended:
                self._close(key)
                continue
            if call := self._held.pop(key, None):
                call.release()
            self._thread.observe(seen.RequestOpened(replace(request, keyboard_only=True)))

    def _stays_as_it_is(self, request: Request, expects_hooks: bool) -> bool:
        races = self._races(self._memory.asked[request.key])
        if request.key not in self._held:
            return request.keyboard_only or (expects_hooks and races)
        settling = bool(self._thread.in_flight(Action.ANSWER, Action.ABORT))
        return races or settling or self._worth_holding(self._held[request.key])

    # ---- answers at the keyboard, which fire no hook of their own ----

    def call_begins(self, event: Event) -> None:
        if event.tool_use_id:
            self._calls[event.tool_use_id] = event.fingerprint
            self._calls = dict([*self._calls.items()][-KEPT_CALLS:])
        for key in self.keyboard_only(event.origin):
            if _comes_after_answer(event, self._memory.asked[key]):
                self._close(key, answered=True)

    def call_ended(self, event: Event) -> None:
        """Closes the request for a tool call or a form that has ended, since it was answered."""
        self._calls.pop(event.tool_use_id, None)
        if (same := event.fingerprint) in self._approved:  # and not a twin that still asks
            self._approved.remove(same)
            for answer in self._unproven:
                if answer.fingerprint == same and not answer.dialog.call_started:
                    answer.dialog.call_started = True
                    break
        elif keys := [k for k, asked in self._memory.asked.items() if asked.fingerprint == same]:
            self._close(keys[0], answered=True)

    def dialogs_closed(self, origin: str | None = None) -> None:
        """Closes keyboard-only requests, or those of `origin`. A sub-agent's outlive a turn."""
        self._approved.clear()
        for key in self.keyboard_only(origin):
            self._close(key)

    def poll(self, force: bool = False) -> None:
        """Closes the requests whose dialog has gone, or whose command runs."""
        process, now = self._memory.process, time.time()
        due = force or now >= self._polled_at + SLOW_POLL_EVERY
        self._poll_unproven()
        for key, asked in list(self._memory.asked.items()):
            request = self._thread.watch.requests.get(key)
            if dialog := self._dialogs.get(key):
                dialog.poll()
                if dialog.closed:
                    self._close(key, answered=dialog.answered_by != "hook")
                    continue
            if not (process and request and request.kind is RequestKind.COMMAND):
                continue
            shown = self._races(asked) or request.keyboard_only
            if shown and (due or now < asked.at + POLL_OFTEN_FOR):
                self._polled_at = now
                if process.runs(request.text, asked.at):
                    self._close(key, answered=True)

    # ---- our answers ----

    async def answer(self, write: Write) -> None:
        assert write.answer
        thread, key = self._thread, write.answer.request.key
        asked = self._memory.asked.get(key)
        while asked and self._races(asked) and key not in self._held and thread.expects_hooks:
            await asyncio.sleep(0.05)  # we have just started, and the hook is on its way back
        self.poll(force=True)
        if not (asked and key in self._held):
            raise NotDelivered("overtaken" if self._attended else "detached")
        call, dialog = self._held[key], self._dialogs.pop(key, None)
        runs = write.answer.approve and not (write.answer.values or asked.form)

        def ended(delivery: Delivery) -> None:
            self._held.pop(key, None)
            if dialog and delivery is not Delivery.NOT_DELIVERED:
                due_by = thread.rules.now + PROOF_WAIT
                answer = UnprovenAnswer(write, dialog, asked.fingerprint, time.time(), due_by)
                self._unproven = [*self._unproven, answer][-KEPT_ANSWERS:]
            else:
                thread.settle(write.id, delivery)
            if delivery is Delivery.DELIVERED:
                self._approved += [asked.fingerprint] if runs else []
                self._close(key)

        call.decide(decisions.answer(call.event, write), ended)

    @property
    def awaits_proof(self) -> bool:
        return any(answer.due_by for answer in self._unproven)

    def _poll_unproven(self) -> None:
        for answer in list(self._unproven):
            if delivery := self._outcome(answer):
                lost = delivery is Delivery.NOT_DELIVERED
                self._thread.settle(answer.write.id, delivery, "overtaken" if lost else "")
                self._unproven.remove(answer)
            elif answer.due_by and self._thread.rules.now >= answer.due_by:
                self._thread.settle(answer.write.id, Delivery.UNKNOWN)
                answer.due_by = None

    def _outcome(self, sent: UnprovenAnswer) -> Delivery | None:
        dialog, answer = sent.dialog, sent.write.answer
        dialog.poll()
        if dialog.answered_by:
            return Delivery.DELIVERED if dialog.answered_by == "hook" else Delivery.NOT_DELIVERED
        if not (answer and answer.approve) or answer.values:
            return None
        # The transcript names the winner only when the call ends, but a yes has won if it runs.
        is_command = answer.request.kind is RequestKind.COMMAND
        process = self._memory.process if sent.due_by and is_command else None
        runs = dialog.call_started or (process and process.runs(answer.request.text, sent.at))
        return Delivery.DELIVERED if runs else None


def _comes_after_answer(event: Event, asked: OpenRequest) -> bool:
    """Whether the call follows a result. A slow model's calls of one reply can be far apart."""
    if event.at <= asked.at + SIBLINGS:
        return False
    if not (asked.offset and 0 <= event.transcript_size - asked.offset <= READ_AT_ONCE):
        return True
    since = read_range(Path(event.transcript_path), asked.offset, event.transcript_size)
    return since is None or _RESULT.search(since) is not None
