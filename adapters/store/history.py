"""Decides which rows are old, and deletes them a slice at a time.

Age is counted in days on which the bot ran, each marked with the newest rows at its start. So a
long stop, or a clock that leaps ahead, ages nothing by more than a day.
"""

import json
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from .database import Table

DAY = 86400
SLICE = 200  # rows between two chances for a page
INBOX_KEPT = 1000  # whatever their age, to catch a chat that repeats itself very late
_MARKS = "history_marks"


class Mark(NamedTuple):
    """A moment, and each table's last id at that moment."""

    at: float
    journal: int
    outbox: int
    inbox: int


class History(Table):
    """Each `prune_` method commits a slice for every item that it yields."""

    def horizon(self, now: float, keep: float) -> Mark | None:
        """Marks today, and returns the mark before which all is older than `keep`."""
        stored = [Mark(*mark) for mark in self._db.get(_MARKS) or ()]
        marks = list(stored)
        if all(mark.at // DAY != now // DAY for mark in marks):
            marks.append(Mark(now, *map(self._db.last_id, Mark._fields[1:])))
        old = [
            place
            for place, mark in enumerate(marks)
            if (len(marks) - 1 - place) * DAY >= keep and mark.at <= now - keep
        ]
        marks = marks[max(old, default=0) :]
        if marks != stored:
            self._db.set(_MARKS, marks)
        return marks[0] if old else None

    def is_quiet(self, handle: str, horizon: Mark) -> bool:
        """Whether the thread has no later journal entry, and no message that waits to be sent."""
        query = (
            "SELECT 1 FROM journal WHERE handle = ?1 AND id > ?2 UNION ALL"
            " SELECT 1 FROM outbox INDEXED BY outbox_work WHERE shown < revision AND handle = ?1"
        )
        return not self._db.value(f"{query} LIMIT 1", handle, horizon.journal)

    def prune_journal(self, horizon: Mark) -> Iterator[None]:
        # The marked row stays, so that no id is given twice.
        return self._delete("journal", "id < ?", horizon.journal)

    def prune_inbox(self, horizon: Mark) -> Iterator[None]:
        before = min(horizon.inbox, self._db.last_id("inbox") - INBOX_KEPT)
        return self._delete("inbox", "id < ? AND message IS NULL", before)

    def _delete(self, table: str, where: str, before: int) -> Iterator[None]:
        query = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {where} LIMIT ?)"
        while self._db.execute(query, (before, SLICE)).rowcount:
            yield

    def prune_outbox(self, horizon: Mark, standing: Container[str]) -> Iterator[None]:
        """Deletes only whole messages, since an edit redraws a message from all of its rows."""
        batches = "SELECT DISTINCT batch FROM outbox WHERE batch > ? AND batch <= ? ORDER BY batch"
        # A row is needed while it is recent, unsent, or an open page about a machine.
        contents = (
            "SELECT page, id > ?2 OR sent_at > ?3 OR shown < revision"
            " OR (kind = 'page' AND handle IS NULL AND NOT json_extract(card, '$.closed'))"
            " FROM outbox WHERE batch = ?1"
        )
        after, query = 0, f"{batches} LIMIT {SLICE // 4}"
        while found := self._db.execute(query, (after, horizon.outbox)).fetchall():
            with self._db.transaction():
                for (after,) in found:
                    rows = self._db.execute(contents, (after, horizon.outbox, horizon.at))
                    if not any(needed or page in standing for page, needed in rows.fetchall()):
                        self._db.execute("DELETE FROM outbox WHERE batch = ?", (after,))
            yield

    def prune_buttons(
        self, horizon: Mark, is_needed: Callable[[dict[str, str]], bool]
    ) -> Iterator[None]:
        after, query = "", "SELECT * FROM buttons WHERE key > ? ORDER BY key LIMIT ?"
        while rows := self._db.execute(query, (after, SLICE)).fetchall():
            with self._db.transaction():
                for after, command, at in rows:
                    if at < horizon.at and not is_needed(json.loads(command)):
                        self._db.execute("DELETE FROM buttons WHERE key = ?", (after,))
            yield
