"""Types a write into a pane, once, and only while a fresh capture shows that it is safe."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Action, Delivery
from ....supervisor.model.observations import WriteSettled
from ....supervisor.model.requests import Answer
from ....templates.words import say
from .. import NotDelivered
from .backend import ENTER, ESCAPE, Unreachable
from .follower import Follower
from .screen import one_line, same_tail

ECHO_WAIT = 10
POLL_EVERY = 0.1
PASTE_PAUSE = 0.3  # an Enter that follows at once is taken as part of the paste
LONGEST_LINE = 4000  # bytes; a terminal in line mode drops what follows 4095
# A program takes these for its own commands, and `oly` for a key, a file or the clipboard.
_NO_MESSAGE = re.compile(r"[^\w\[]|key:|oly-|(?:exit|quit)\W*$", re.IGNORECASE)


def as_message(text: str, any_length: bool) -> str:
    line = one_line(text)
    if _NO_MESSAGE.match(line):
        line = f"Reply: {line}"
    if not any_length and len(data := line.encode()) > LONGEST_LINE:
        half = LONGEST_LINE // 2 - 10
        line = (data[:half] + b" [...] " + data[-half:]).decode(errors="ignore")
    return f"{line} "  # the space closes a list of completions, and ends an escape


class Writer:
    def __init__(self, follower: Follower, write: Write) -> None:
        self._follower, self._write = follower, write
        self._backend, self._pane = follower.backend, follower.agent.pane.id

    async def send(self, text: str, interrupt_keys: Mapping[str, str]) -> Delivery:
        write, program = self._write, self._follower.program
        if write.sent_as is Action.ABORT:
            return await self._interrupt(interrupt_keys.get(program.name, program.interrupt_key))
        if write.sent_as is Action.ANSWER and write.answer:
            return await self._answer(write.answer)
        if write.sent_as not in (Action.STEER, Action.CONTINUE):
            raise NotDelivered("not_offered")
        mid_turn = write.answer and write.answer.request.mid_turn
        return await self._message(say("agent.mid_turn", write=write) if mid_turn else text)

    async def _message(self, text: str) -> Delivery:
        follower, memory = self._follower, self._follower.memory
        await self._read()
        self._check_ready_for_message()
        memory.ours, memory.unproven = as_message(text, follower.program.known), ""
        follower.save()
        await self._backend.paste(self._pane, memory.ours, follower.program.known)
        try:
            await self._await_echo(follower.box_holds_ours)
        except NotDelivered as refusal:
            raise NotDelivered("exited" if str(refusal) == "exited" else "left_typed") from None
        if not follower.box_holds_ours():
            raise NotDelivered("left_typed")
        memory.unproven = self._write.id
        follower.save()
        await self._backend.press(self._pane, ENTER)
        return await self._await_proof(lambda: not memory.unproven or follower.screen.queued)

    async def _answer(self, answer: Answer) -> Delivery:
        follower, memory = self._follower, self._follower.memory
        await self._read()
        dialog = follower.screen.dialog
        still_asked = dialog and dialog.identity == memory.dialog
        if not (dialog and dialog.keys and still_asked and memory.request == answer.request.key):
            raise NotDelivered("overtaken")
        if dialog.typed or memory.answer:
            raise NotDelivered("half_typed" if dialog.typed else "not_taken")
        word = dialog.keys[not answer.approve]
        memory.answer, memory.answered_at = self._write.id, follower.screen.tail
        follower.save()
        for key in word:
            await self._backend.press(self._pane, key)

        def wants_enter() -> bool:
            """Whether the same prompt shows our word. Otherwise an Enter could answer the next."""
            now = follower.screen.dialog
            same = same_tail(memory.answered_at, follower.screen.tail)
            return bool(now and same and now.identity == dialog.identity and now.typed == word)

        if dialog.typed is not None:
            try:
                await self._await_echo(lambda: not memory.answer or wants_enter())
            except NotDelivered:
                return self._unknown()
            if wants_enter():
                await self._backend.press(self._pane, ENTER)
        return await self._await_proof(lambda: not memory.answer)

    async def _interrupt(self, key: str) -> Delivery:
        """Presses the key, but only while the screen shows work: it may quit an idle agent."""
        follower, memory = self._follower, self._follower.memory
        if memory.abort == self._write.id:  # the rules ask again after a gap
            return Delivery.ACCEPTED
        deadline = time.monotonic() + ECHO_WAIT + 2 * follower.silence
        since = math.inf
        while True:
            await self._read()
            screen = follower.screen
            if follower.watch.turn_id != self._write.turn:
                raise NotDelivered("overtaken")
            if not follower.watch.running:
                return Delivery.DELIVERED
            # With no prompt in sight, the agent works if it shows one at other times, or prints.
            no_prompt = screen.typed is None and (memory.had_box or follower.printed_at > since)
            # Beside an input box, a child may be a server that the agent has left running.
            in_command = follower.runs_command and (screen.typed is None or key == ESCAPE)
            busy = screen.working or screen.dialog or follower.program.one_shot
            if busy or in_command or no_prompt:
                break
            if time.monotonic() > deadline:
                raise NotDelivered("may_quit")
            since = time.monotonic()
            await asyncio.sleep(2 * POLL_EVERY)
        memory.abort = self._write.id
        follower.save()
        await self._backend.press(self._pane, key)
        return Delivery.ACCEPTED

    async def _read(self) -> None:
        follower, process = self._follower, self._follower.agent.process
        try:
            if process is None and self._pane not in {p.id for p in await self._backend.panes()}:
                raise NotDelivered("exited")
            if not await follower.read():
                raise NotDelivered("not_in_front" if process and process.alive() else "exited")
        except Unreachable:
            raise NotDelivered("detached") from None
        follower.interpret()
        if follower.capture.obstacle:
            raise NotDelivered(follower.capture.obstacle)

    async def _until(self, reached: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + ECHO_WAIT
        while time.monotonic() < deadline:
            await self._read()
            if reached():
                return True
            await asyncio.sleep(POLL_EVERY)
        return False

    async def _await_echo(self, shown: Callable[[], bool]) -> None:
        await self._until(shown)
        await asyncio.sleep(PASTE_PAUSE)
        await self._read()

    async def _await_proof(self, taken: Callable[[], bool]) -> Delivery:
        """Waits a while for proof. The follower reports the delivery, even if that comes later."""
        with suppress(NotDelivered):  # the keys are pressed, so that is no longer certain
            if await self._until(taken):
                return Delivery.ACCEPTED
        return self._unknown()

    def _unknown(self) -> Delivery:
        self._follower.observe(WriteSettled(self._write.id, Delivery.UNKNOWN, "not_taken"))
        return Delivery.UNKNOWN

    def _check_ready_for_message(self) -> None:
        watch, screen = self._follower.watch, self._follower.screen
        same_turn = watch.turn_id == self._write.turn
        if self._write.sent_as is Action.STEER:
            if not (same_turn and watch.running) or screen.closed:
                raise NotDelivered("turn_ended")
        elif not same_turn or watch.running:
            raise NotDelivered("overtaken")
        if screen.dialog:
            raise NotDelivered("dialog_open")
        if screen.typed != "":
            raise NotDelivered("half_typed" if screen.typed else "no_prompt")
