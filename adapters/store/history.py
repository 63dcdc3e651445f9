"""What counts as old, and deleting it a slice at a time.

Age is counted in days on which the bot ran, each marked with the newest rows at its start. So a
long stop, or a clock that leaps ahead, ages nothing by more than a day.
"""

import json
import sqlite3
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from .database import Database

DAY = 86400
SLICE = 200  # rows between two chances for a page
INBOX_KEPT = 1000  # whatever their age, to catch a chat that repeats itself very late
_MARKS = "history_marks"


class Mark(NamedTuple):
    at: float
    journal: int
    outbox: int
    inbox: int


class History:
    """Each `prune_` method commits a slice for every item that it yields."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def horizon(self, now: float, keep: float) -> Mark | None:
        """Marks today, and returns the mark before which all is older than `keep`."""
        stored = [Mark(*mark) for mark in self._db.get(_MARKS) or ()]
        marks = list(stored)
        if all(mark.at // DAY != now // DAY for mark in marks):
            marks.append(Mark(now, *map(self._newest, Mark._fields[1:])))
        old = [
            place
            for place, mark in enumerate(marks)
            if (len(marks) - 1 - place) * DAY >= keep and mark.at <= now - keep
        ]
        marks = marks[max(old, default=0) :]
        if marks != stored:
            self._db.set(_MARKS, marks)
        return marks[0] if old else None

    def _newest(self, table: str) -> int:
        return self._db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]

    def is_quiet(self, handle: str, horizon: Mark) -> bool:
        """Nothing has been noted of the thread since, and nothing about it waits to be sent."""
        return not self._db.execute(
            "SELECT EXISTS (SELECT 1 FROM journal WHERE handle = ?1 AND id > ?2)"
            " OR EXISTS (SELECT 1 FROM outbox INDEXED BY outbox_work"
            " WHERE shown < revision AND handle = ?1)",
            (handle, horizon.journal),
        ).fetchone()[0]

    def prune_journal(self, horizon: Mark) -> Iterator[None]:
        # The marked row stays, so that no id is given twice.
        return self._delete("journal", "id < ?", horizon.journal)

    def prune_inbox(self, horizon: Mark) -> Iterator[None]:
        before = min(horizon.inbox, self._newest("inbox") - INBOX_KEPT)
        return self._delete("inbox", "id < ? AND message IS NULL", before)

    def _delete(self, table: str, where: str, before: int) -> Iterator[None]:
        query = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {where} LIMIT ?)"
        while self._db.execute(query, (before, SLICE)).rowcount:
            yield

    def prune_outbox(self, horizon: Mark, standing: Container[str]) -> Iterator[None]:
        """A message goes whole, since an edit draws it anew from all its rows."""

        def is_needed(row: sqlite3.Row) -> bool:
            late = row["id"] > horizon.outbox or (row["sent_at"] or 0) > horizon.at
            return late or row["unsent"] or row["open_notice"] or row["page"] in standing

        after = 0
        while batches := self._db.execute(
            "SELECT DISTINCT batch FROM outbox WHERE batch > ? AND batch <= ?"
            " ORDER BY batch LIMIT ?",
            (after, horizon.outbox, SLICE // 4),
        ).fetchall():
            with self._db.transaction():
                for (after,) in batches:
                    rows = self._db.execute(
                        "SELECT id, sent_at, page, shown < revision AS unsent, kind = 'page'"
                        " AND handle IS NULL AND NOT json_extract(card, '$.closed') AS open_notice"
                        " FROM outbox WHERE batch = ?",
                        (after,),
                    ).fetchall()
                    if not any(map(is_needed, rows)):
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
