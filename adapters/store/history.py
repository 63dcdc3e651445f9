"""Records the past in the journal and the timeline, and prunes the rows that have grown old."""

import json
from collections.abc import Callable, Collection, Container, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from .database import Table

DAY = 86400
SLICE = 200  # rows between two chances for a page
INBOX_KEPT = 1000  # whatever their age, to catch a chat that repeats itself very late
_MARKS = "history_marks"


class Journal(Table):
    """Records who did what and why, every page, and every decision not to page."""

    def add(self, at: float, handle: str | None, event: str, facts: dict[str, object]) -> None:
        self._db.execute(
            "INSERT INTO journal (at, handle, event, facts) VALUES (?, ?, ?, ?)",
            (at, handle, event, json.dumps(facts)),
        )

    def last_id(self) -> int:
        return self._db.last_id("journal")

    def between(self, after: int, until: int, event: str) -> list[dict[str, Any]]:
        """Returns the facts of one event's entries, in a range of ids."""
        query = "SELECT facts FROM journal WHERE id > ? AND id <= ? AND event = ?"
        return [json.loads(facts) for (facts,) in self._db.execute(query, (after, until, event))]

    def latest(
        self, handle: str | None, events: Collection[str], most: int
    ) -> list[dict[str, Any]]:
        """Returns the last `most` entries of these events, oldest first."""
        of_thread = "handle = ?1" if handle else "?1 IS NULL"
        rows = self._db.execute(
            f"SELECT * FROM journal WHERE {of_thread}"
            " AND event IN (SELECT value FROM json_each(?2)) ORDER BY id DESC LIMIT ?3",
            (handle, json.dumps(list(events)), most),
        ).fetchall()
        return [
            {"at": row["at"], "handle": row["handle"], "event": row["event"]}
            | json.loads(row["facts"])
            for row in reversed(rows)
        ]


class Doing(StrEnum):
    WORKING = "working"
    WAITING = "waiting"  # on a person
    VERIFYING = "verifying"
    STALLED = "stalled"
    IDLE = "idle"
    UNSEEN = "unseen"  # the bot was down, or the thread out of sight


class TimelineTable(Table):
    """Stores what each thread was doing. A row holds until the thread's next row."""

    def add(self, handle: str, at: float, doing: Doing) -> None:
        self._db.execute("INSERT INTO timeline VALUES (?, ?, ?)", (handle, at, doing))

    def in_force(self, handle: str, at: float = float("inf")) -> tuple[float, Doing] | None:
        row = self._db.execute(
            "SELECT at, doing FROM timeline WHERE handle = ? AND at <= ?"
            " ORDER BY at DESC, rowid DESC LIMIT 1",
            (handle, at),
        ).fetchone()
        return (row[0], Doing(row[1])) if row else None

    def since(self, handle: str, start: float) -> list[tuple[float, Doing]]:
        """Lists the changes, oldest first, beginning with what was already going on at `start`."""
        rows = self._db.execute(
            "SELECT at, doing FROM timeline WHERE handle = ? AND at > ? ORDER BY at, rowid",
            (handle, start),
        )
        changes = [(at, Doing(doing)) for at, doing in rows]
        earlier = self.in_force(handle, start)
        return [(start, earlier[1]), *changes] if earlier else changes

    def forget(self, handle: str) -> None:
        self._db.execute("DELETE FROM timeline WHERE handle = ?", (handle,))

    def prune(self, handle: str, before: float) -> None:
        """Deletes older rows. The one in force at `before` stays, unless the thread was idle."""
        self._db.execute(
            "DELETE FROM timeline WHERE handle = ?1 AND at < ?2 AND (doing = 'idle'"
            " OR at < (SELECT max(at) FROM timeline WHERE handle = ?1 AND at <= ?2))",
            (handle, before),
        )


class Mark(NamedTuple):
    """A moment, and each table's last id at that moment."""

    at: float
    journal: int
    outbox: int
    inbox: int


class History(Table):
    """Deletes old rows. Each `prune_` method commits a slice for every item that it yields.

    Age is counted in days on which the bot ran, each marked with the newest rows at its start. So a
    long stop, or a clock that leaps ahead, ages nothing by more than a day.
    """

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
            "SELECT page, id > ?2 OR sent_at > ?3 OR shown < revision OR kind = 'overview'"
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
