"""Events are heard in their order, also those that came late or could not be stored at once."""

import logging
import sqlite3
from collections import deque
from collections.abc import Callable
from pathlib import Path

from . import calls
from .calls import Call
from .events import Event
from .threadwarden_hook import MOST_MISSED

log = logging.getLogger(__name__)


class Backlog:
    def __init__(self, folder: Path, hear: Callable[[Event, Call], None]) -> None:
        self._folder, self._hear = folder, hear
        self.waiting: deque[Event] = deque(maxlen=MOST_MISSED)  # for room on the disk

    def answer(self, event: Event, call: Call) -> None:
        try:
            self.work_off(before=event.at)
            self._take(event, call)
        except sqlite3.OperationalError:
            log.exception("Could not store a hook's event; trying again")
            call.release()
            self.waiting.append(event)

    def work_off(self, before: float) -> None:
        """Left for the next start, they would bring an old turn back."""
        events = {e.id: e for e in (*calls.orphans(self._folder, before), *self.waiting)}
        for event in sorted(events.values(), key=lambda event: event.at):
            self._take(event, Call())
            if event in self.waiting:
                self.waiting.remove(event)

    def _take(self, event: Event, call: Call) -> None:
        """Its file stays only if the state could not be written."""
        try:
            if call.open or not (event.waker or event.rejoined):
                self._hear(event, call)
        except sqlite3.OperationalError:
            raise
        except Exception:
            log.exception("Could not follow a hook; the agent got no decision")
            call.release()
        (self._folder / event.id).unlink(missing_ok=True)
