"""Whether the bot could page right now. The reasons are fixed names, fit for anyone to read."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from .context import Bot

STUCK = 300
PROBE_EVERY = 30  # anyone on the machine may ask, and each probe is synced to disk


class Health:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._engine = bot, bot.engine
        self._probed_at, self._writable = 0.0, True
        self._first_in_line: dict[str, tuple[int, float]] = {}  # by chat: a row, and since when

    def reasons(self) -> list[str]:
        """Returns why the bot could not page, or nothing while all is well."""
        if not self._engine.lease.held():
            return ["lease_lost"]
        now = self._engine.clock.now()
        if abs(now - self._probed_at) >= PROBE_EVERY:
            self._probed_at, self._writable = now, False
            with suppress(sqlite3.Error):
                self._engine.store.db.set("probed_at", now)
                self._writable = True
        return list(self._chats(now)) if self._writable else ["state_unwritable"]

    def _chats(self, now: float) -> Iterator[str]:
        for name, worker in self._bot.pager.workers.items():
            # The listener notices an outage before any page has run into it.
            problems = (worker.problem, self._bot.listening.get(name))
            for problem in {p.name for p in problems if p and not p.harmless}:
                yield f"{name}:{problem}"
            if self._stuck(name, now):
                yield f"{name}:stuck"

    def _stuck(self, chat: str, now: float) -> bool:
        rows = self._engine.store.outbox.work(chat, most=1)
        if not rows or rows[0].state == "sent":
            self._first_in_line.pop(chat, None)
            return False
        if self._first_in_line.get(chat, (None,))[0] != rows[0].id:
            self._first_in_line[chat] = rows[0].id, now
        return now - self._first_in_line[chat][1] >= STUCK
