"""Keeps each thread's last prompt, request or ending, which a restored state may not know of.

An agent's daemon, screen or transcript can be read again after a restore. A hook calls only once.
"""

import time
from contextlib import suppress
from pathlib import Path

from .. import Observer
from .calls import OLDEST_MISSED, read_events
from .events import Event
from .threadwarden_hook import MOST_MISSED

_STORED_UNTIL = "stored_until"


def _nanoseconds(name: str) -> int:
    return int(name.split("-")[1])


class KeptEvents:
    def __init__(self, inbox: Path, observer: Observer) -> None:
        self._inbox, self._folder, self._observer = inbox, inbox.with_suffix(".kept"), observer
        self._names: dict[str, str] = {}  # of each thread's file, oldest first

    def unknown(self) -> list[Event]:
        """Those that came after all that the state has stored. Call this first."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for name in sorted((path.name for path in self._folder.glob("*-*-*")), key=_nanoseconds):
            self._add(name)
        until = self._observer.recall(_STORED_UNTIL) or 0
        return read_events(
            self._folder / n for n in self._names.values() if _nanoseconds(n) > until
        )

    @staticmethod
    def wants(event: Event) -> bool:
        own_interrupt = event.name == "Interrupt" and not event.agent_id
        return own_interrupt or (event.of_a_turn and "ToolUse" not in event.name)

    def note(self, event: Event) -> None:
        """Call this in the transaction that stores the event, and `keep` after it."""
        until = self._observer.recall(_STORED_UNTIL) or 0
        self._observer.remember(_STORED_UNTIL, max(until, _nanoseconds(event.id)))

    def keep(self, event: Event) -> None:
        with suppress(OSError):  # on a full disk it came with no file
            (self._inbox / event.id).rename(self._folder / event.id)
            self._add(event.id)

    def _add(self, name: str) -> None:
        thread, too_old = name.rpartition(".")[0], (time.time() - OLDEST_MISSED) * 1e9
        self._drop(thread)
        self._names[thread] = name
        while self._names:
            thread, oldest = next(iter(self._names.items()))
            if len(self._names) <= MOST_MISSED and _nanoseconds(oldest) >= too_old:
                break
            self._drop(thread)

    def _drop(self, thread: str) -> None:
        if name := self._names.pop(thread, None):
            (self._folder / name).unlink(missing_ok=True)
