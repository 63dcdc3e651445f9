"""What each chat should show, and how far that has got.

A row is `queued`, then `sending` from just before the call. A call without a clear result, or a
crash, leaves it `sending`, to be looked for and then repeated once. If that is unclear too, a page
is `doubted` until a notice takes it in, and anything else is left `unconfirmed`.
"""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Literal

from pydantic import TypeAdapter

from ..messages import Card
from .database import Database

_CARD = TypeAdapter(Card)


class Priority(IntEnum):
    URGENT = 0
    PAGE = 1
    REPLY = 2


@dataclass(frozen=True)
class Entry:
    channel: str
    subject: str  # one message for each subject in a channel, however often it is put
    kind: Literal["page", "copy", "reminder", "reply"]  # a copy is a page shown again on request
    priority: int
    card: Card
    handle: str | None = None
    page: str | None = None
    shared: str | None = None
    reply_to: str | None = None
    silent: bool = False

    @property
    def must_arrive(self) -> bool:
        """Pages, summaries, and the urgent replies that hold the parts of a long page."""
        vital = self.priority == Priority.URGENT or self.subject.startswith("summary:")
        return vital or self.kind in ("page", "copy")


@dataclass(frozen=True)
class Row(Entry):
    id: int = 0
    state: Literal["queued", "sending", "sent", "doubted", "unconfirmed"] = "queued"
    revision: int = 1
    shown: int = 0  # the revision that the chat has
    repeat: bool = False
    batch: int | None = None
    ref: str | None = None
    sent_at: float | None = None


_ENTRY_COLUMNS = [field.name for field in fields(Entry)]
_ROW_COLUMNS = [field.name for field in fields(Row) if field.name != "card"]
_PUT = (
    f"INSERT INTO outbox ({', '.join(_ENTRY_COLUMNS)})"
    f" VALUES ({', '.join(f':{name}' for name in _ENTRY_COLUMNS)})"
    " ON CONFLICT (channel, subject) DO UPDATE SET card = :card, revision = revision + 1"
    " WHERE card != :card AND state != 'unconfirmed'"
)


def _row(row: sqlite3.Row) -> Row:
    return Row(card=_CARD.validate_json(row["card"]), **{name: row[name] for name in _ROW_COLUMNS})


class Outbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _select(self, where: str, *values: object) -> list[Row]:
        return [
            _row(row) for row in self._db.execute(f"SELECT * FROM outbox WHERE {where}", values)
        ]

    def _update(self, rows: Sequence[Row], assignments: str, **values: object) -> None:
        with self._db.transaction():
            for row in rows:
                self._db.execute(
                    f"UPDATE outbox SET {assignments} WHERE id = :id",
                    {"id": row.id, "revision": row.revision, **values},
                )

    # ---- filling ----

    def put(self, entry: Entry) -> None:
        self._db.execute(_PUT, vars(entry) | {"card": _CARD.dump_json(entry.card).decode()})

    def revise_page(self, channel: str, page: str, card: Card) -> None:
        self._db.execute(
            "UPDATE outbox SET card = ?3, revision = revision + 1 WHERE page = ?2 AND +channel = ?1"
            " AND kind IN ('page', 'copy') AND card != ?3 AND state != 'unconfirmed'",
            (channel, page, _CARD.dump_json(card).decode()),
        )
        if card.closed:
            self._db.execute(
                "DELETE FROM outbox WHERE page = ? AND kind = 'reminder' AND state = 'queued'",
                (page,),
            )
            self._db.execute(  # it is only news now, and must not go before an open request
                "UPDATE outbox SET priority = max(priority, ?) WHERE page = ? AND state = 'queued'",
                (Priority.PAGE, page),
            )

    def newest(self) -> int:
        return self._db.execute("SELECT coalesce(max(id), 0) FROM outbox").fetchone()[0]

    def defer(self, after: int) -> None:
        """Rows newer than that one wait for everything that was not deferred."""
        query = "UPDATE outbox SET priority = priority + ? WHERE id > ?"
        self._db.execute(query, (len(Priority), after))

    def drop(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self._db.execute("DELETE FROM outbox WHERE id = ?", (row.id,))

    # ---- emptying ----

    def work(self, channel: str, most: int = 200) -> list[Row]:
        """Rows that the chat lacks, the most urgent first, then those it shows in an old form."""
        return self._select(
            "channel = ? AND shown < revision ORDER BY state = 'sent', priority, id LIMIT ?",
            channel,
            most,
        )

    def batch(self, row: Row) -> list[Row]:
        return self._select("batch = ? ORDER BY id", row.batch)

    def sending(self, rows: Sequence[Row], now: float) -> None:
        self._update(
            rows, "state = 'sending', batch = :batch, sent_at = :now", batch=rows[0].id, now=now
        )

    def sent(self, rows: Sequence[Row], ref: str) -> None:
        self._update(rows, "state = 'sent', ref = :ref, shown = :revision", ref=ref)

    def found(self, rows: Sequence[Row], ref: str) -> None:
        """It arrived after all, in its first form or a later one: an edit makes sure."""
        self._update(rows, "state = 'sent', ref = :ref, shown = 1", ref=ref)

    def also_at(self, rows: Sequence[Row], ref: str, since: float) -> None:
        """A further message shows them, in a form that is not known: an edit makes sure."""
        before = self.newest()
        for row in rows:
            self.put(replace(row, subject=f"copy:{ref}:{row.page}", kind="copy", shared=None))
        copies = self._select("id > ? ORDER BY id", before)
        self.join(copies, ref, copies[0].id, since)
        self._update(copies, "shown = 1, revision = 2, repeat = 1")

    def join(self, rows: Sequence[Row], ref: str, batch: int, now: float) -> None:
        """Add to a message that has been sent; an edit shows it."""
        assignments = "state = 'sent', ref = :ref, batch = :batch, sent_at = :now"
        self._update(rows, assignments, ref=ref, batch=batch, now=now)

    def uneditable(self, rows: Sequence[Row]) -> None:
        """Their message can no longer be changed: what had joined it needs one of its own."""
        with self._db.transaction():
            self._update([row for row in rows if row.shown], "shown = :revision, shared = NULL")
            unseen = [row for row in rows if not row.shown]
            self._update(unseen, "ref = NULL")
            self.requeue(unseen)

    def shown(self, rows: Sequence[Row]) -> None:
        self._update(rows, "shown = :revision")

    def requeue(self, rows: Sequence[Row], repeat: bool = False) -> None:
        assignments = "state = 'queued', batch = NULL, sent_at = NULL, repeat = repeat OR :repeat"
        self._update(rows, assignments, repeat=repeat)

    def doubted(self, rows: Sequence[Row]) -> None:
        self._update(rows, "state = 'doubted'")

    def unconfirmed(self, rows: Sequence[Row]) -> None:
        self._update(rows, "state = 'unconfirmed', shown = revision")

    # ---- looking up ----

    def waiting(self, channel: str) -> list[Row]:
        where = "channel = ? AND shown < revision AND state != 'sent' ORDER BY id"
        return self._select(where, channel)

    def holds(self, channel: str, subject: str) -> bool:
        return bool(self._select("channel = ? AND subject = ?", channel, subject))

    def at_ref(self, channel: str, ref: str) -> list[Row]:
        return self._select("channel = ? AND ref = ?", channel, ref)

    def of_page(self, page: str) -> list[Row]:
        return self._select("page = ? AND kind IN ('page', 'copy') ORDER BY id", page)

    def latest_pages(self, channel: str, most: int) -> list[Row]:
        where = "+channel = ? AND kind = 'page' AND ref IS NOT NULL ORDER BY id DESC LIMIT ?"
        return self._select(where, channel, most)

    def latest_shared(self, channel: str, shared: str) -> Row | None:
        where = "channel = ? AND shared = ? AND state = 'sent' ORDER BY id DESC LIMIT 1"
        return next(iter(self._select(where, channel, shared)), None)

    def chain_end(self, channel: str, handle: str | None) -> str | None:
        """The latest page that is about this thread alone."""
        row = self._db.execute(
            "SELECT ref FROM outbox AS own WHERE channel = ? AND handle = ? AND kind = 'page'"
            " AND ref IS NOT NULL AND NOT EXISTS"
            " (SELECT 1 FROM outbox WHERE batch = own.batch AND handle != own.handle)"
            " ORDER BY id DESC LIMIT 1",
            (channel, handle),
        ).fetchone()
        return row[0] if row else None

    def count_unconfirmed(self, channel: str, since: float) -> int:
        return self._db.execute(
            "SELECT count(*) FROM outbox"
            " WHERE channel = ? AND state = 'unconfirmed' AND sent_at > ?",
            (channel, since),
        ).fetchone()[0]

    def unsent(self, channel: str) -> int:
        return self._db.execute(
            "SELECT count(*) FROM outbox"
            " WHERE channel = ? AND shown < revision AND state != 'sent'",
            (channel,),
        ).fetchone()[0]
