"""Answers that a hook has passed to Claude Code's TUI, until it shows whether they won."""

import time
from dataclasses import dataclass

from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Delivery
from .dialog import Dialog
from .thread import Thread

PROOF_WAIT = 10
KEPT = 20


@dataclass
class Handed:
    write: Write
    dialog: Dialog
    fingerprint: str
    command: str  # if it is one
    at: float
    due_by: float | None  # None once it counts as unknown


class Receipts:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._handed: list[Handed] = []

    @property
    def busy(self) -> bool:
        return any(handed.due_by for handed in self._handed)

    def expect(self, write: Write, dialog: Dialog, fingerprint: str, command: str) -> None:
        due_by = self._thread.rules.now + PROOF_WAIT
        handed = Handed(write, dialog, fingerprint, command, time.time(), due_by)
        self._handed = [*self._handed, handed][-KEPT:]

    def call_ended(self, fingerprint: str) -> None:
        for handed in self._handed:
            if handed.fingerprint == fingerprint and not handed.dialog.started:
                handed.dialog.started = True
                return

    def look(self) -> None:
        thread = self._thread
        for handed in list(self._handed):
            if delivery := self._seen(handed):
                lost = delivery is Delivery.NOT_DELIVERED
                thread.settle(handed.write.id, delivery, "overtaken" if lost else "")
                self._handed.remove(handed)
            elif handed.due_by and thread.rules.now >= handed.due_by:
                thread.settle(handed.write.id, Delivery.UNKNOWN)
                handed.due_by = None

    def _seen(self, handed: Handed) -> Delivery | None:
        dialog, answer, memory = handed.dialog, handed.write.answer, self._thread.memory
        dialog.look()
        if dialog.answered_by:
            return Delivery.DELIVERED if dialog.answered_by == "hook" else Delivery.NOT_DELIVERED
        if not (answer and answer.approve) or answer.values:
            return None
        # The record comes only when the call ends, but a yes has won if the call runs.
        process = memory.process if handed.due_by else None
        runs = dialog.started or (process and process.runs(handed.command, handed.at))
        return Delivery.DELIVERED if runs else None
