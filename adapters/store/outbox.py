"""Stores each message that a chat should show, and how far its sending has got."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum, StrEnum
from typing import NamedTuple

from pydantic import TypeAdapter

from ..messages import Card
from .database import Table
from .records import adapter_for

LIVE_SUMMARIES = 30


class Kind(StrEnum):
    PAGE = "page"
    COPY = "copy"  # a page that is shown again, without paging anyone
    DIGEST = "digest"  # it counts the pages of a storm, and its card is made when it is sent
    REMINDER = "reminder"
    OVERVIEW = "overview"  # the pinned message
    REPLY = "reply"  # anything else, such as a summary or a part of a long plan


class Status(StrEnum):
    QUEUED = "queued"
    # Set just before the call. After a crash or an unclear result the row is still here: the
    # worker then looks for its message in the chat, and may repeat it once.
    SENDING = "sending"
    SENT = "sent"
    # The repeat was unclear too. A row that must arrive now goes out as a short notice, which is
    # edited into the message once the chat confirms it. An edit can be retried without doubling.
    NOTICE = "doubted"
    UNCONFIRMED = "unconfirmed"  # given up
    LISTED = "listed"  # counted in the digest that `batch` names, and not shown itself


class Priority(IntEnum):
    REQUEST = -1  # it waits on a person
    URGENT = 0  # of the pages, only a failure has this
    PAGE = 1
    REPLY = 2


DEFERRED = len(Priority)  # added to a priority


def _part_of(kind: str, subject: str) -> str | None:
    """A long plan's parts have their page's subject and a number. This is that subject."""
    is_part = kind == Kind.REPLY and subject.startswith(("page:", "copy:"))
    return subject.rpartition(":")[0] if is_part else None


@dataclass(frozen=True)
class Entry:
    channel: str
    subject: str  # a channel gets one message for each subject, however often it is put
    kind: Kind
    priority: int
    card: Card
    handle: str | None = None
    page: str | None = None
    shared: str | None = None  # names a cause that several threads' pages have in common
    reply_to: str | None = None
    silent: bool = False
    repeat: bool = False

    @property
    def part_of(self) -> str | None:
        return _part_of(self.kind, self.subject)

    @property
    def must_arrive(self) -> bool:
        is_summary = self.subject.startswith("summary:")
        return self.kind in (Kind.PAGE, Kind.COPY, Kind.DIGEST) or bool(self.part_of) or is_summary


@dataclass(frozen=True)
class Row(Entry):
    id: int = 0
    state: Status = Status.QUEUED
    revision: int = 1
    shown: int = 0  # the revision that the chat has
    batch: int | None = None  # the first row of the message that this one went out in
    ref: str | None = None  # the chat's name for that message
    sent_at: float | None = None


class Job(NamedTuple):
    """Enough of a row to choose the next message. Reading every card would slow a burst."""

    id: int
    state: str
    kind: str
    priority: int
    subject: str
    shared: str | None
    repeat: bool
    batch: int | None
    closed: bool
    topic: str

    @property
    def part_of(self) -> str | None:
        return _part_of(self.kind, self.subject)

    @property
    def is_request(self) -> bool:
        return self.priority in (Priority.REQUEST, Priority.REQUEST + DEFERRED) and not self.closed


Rows = Sequence[Row]
CLOSED, TOPIC = "json_extract(card, '$.closed')", "ifnull(json_extract(card, '$.topic'), '')"

_CARD, _ROW = adapter_for(Card), TypeAdapter(Row)
_COLUMNS = [field.name for field in fields(Entry)]
_PUT = (
    f"INSERT INTO outbox ({', '.join(_COLUMNS)})"
    f" VALUES ({', '.join(f':{name}' for name in _COLUMNS)})"
    " ON CONFLICT (channel, subject) DO UPDATE SET card = :card, revision = revision + 1,"
    " handle = :handle, page = :page"
    " WHERE card != :card AND state != 'unconfirmed'"
)
_UNSENT = "channel = ? AND shown < revision AND state != 'sent'"
_WORK = "channel = ? AND shown < revision ORDER BY state = 'sent', priority, id LIMIT ?"
_JOB = f"SELECT {', '.join(Job._fields[:-2])}, {CLOSED}, {TOPIC} FROM outbox WHERE {_WORK}"


class Outbox(Table):
    """The queries spell out states and kinds, because SQLite picks a partial index by the text."""

    def _select(self, where: str, *values: object) -> list[Row]:
        return [
            _ROW.validate_python({**row, "card": _CARD.validate_json(row["card"])})
            for row in self._db.execute(f"SELECT * FROM outbox WHERE {where}", values)
        ]

    def _update(self, rows: Rows, assignments: str, **values: object) -> None:
        query = f"UPDATE outbox SET {assignments} WHERE id = :id"
        with self._db.transaction():
            for row in rows:
                self._db.execute(query, {"id": row.id, "revision": row.revision, **values})

    # ---- filling ----

    def put(self, entry: Entry) -> None:
        self._db.execute(_PUT, vars(entry) | {"card": _CARD.dump_json(entry.card).decode()})

    def revise_page(self, channel: str, page: str, card: Card) -> None:
        self._db.execute(
            "UPDATE outbox SET card = ?3, revision = revision + 1 WHERE page = ?2 AND +channel = ?1"
            " AND kind IN ('page', 'copy') AND card != ?3 AND state != 'unconfirmed'",
            (channel, page, _CARD.dump_json(card).decode()),
        )
        digests = "SELECT batch FROM outbox WHERE page = ? AND +channel = ? AND state = 'listed'"
        query = f"UPDATE outbox SET revision = revision + 1 WHERE id IN ({digests})"
        self._db.execute(query, (page, channel))
        if card.closed:
            queued = "page = ? AND state = 'queued'"
            self._db.execute(f"DELETE FROM outbox WHERE {queued} AND kind = 'reminder'", (page,))
            # A closed page is only news, and must not go before an open request.
            query = f"UPDATE outbox SET priority = max(priority, ?) WHERE {queued}"
            self._db.execute(query, (Priority.PAGE, page))

    def defer(self, after: int) -> None:
        """Makes the rows with a higher id wait for every row that was not deferred."""
        query = "UPDATE outbox SET priority = priority + ? WHERE id > ?"
        self._db.execute(query, (DEFERRED, after))

    def drop_unconfirmed(self, channel: str, subject: str, before: float) -> None:
        where = "channel = ? AND subject = ? AND state = 'unconfirmed' AND sent_at < ?"
        self._db.execute(f"DELETE FROM outbox WHERE {where}", (channel, subject, before))

    def drop_waiting(self, channel: str) -> None:
        self._db.execute(f"DELETE FROM outbox WHERE {_UNSENT}", (channel,))

    def drop_receipts(self, channel: str, keep: int) -> bool:
        return self._drop_oldest(channel, "subject LIKE 'receipt:%'", keep)

    def drop_old_news(self, channel: str, keep: int) -> bool:
        """Drops replies, reminders and closed pages. An open page and its parts always stay."""
        part = "subject LIKE 'page:%' OR subject LIKE 'copy:%'"
        open_page = (
            "SELECT 1 FROM outbox AS own WHERE own.channel = outbox.channel"
            " AND own.subject = rtrim(rtrim(outbox.subject, '0123456789'), ':')"
            " AND NOT json_extract(own.card, '$.closed')"
        )
        reply = f"kind = 'reply' AND NOT (({part}) AND EXISTS ({open_page}))"
        return self._drop_oldest(channel, f"{CLOSED} OR kind = 'reminder' OR {reply}", keep)

    def _drop_oldest(self, channel: str, which: str, keep: int) -> bool:
        found = f"SELECT id FROM outbox WHERE {_UNSENT} AND state = 'queued' AND ({which})"
        query = f"DELETE FROM outbox WHERE id IN ({found} ORDER BY +id DESC LIMIT -1 OFFSET ?)"
        return bool(self._db.execute(query, (channel, keep)).rowcount)

    # ---- recording what became of a message ----

    def sending(self, rows: Rows, now: float) -> None:
        assignments = "state = 'sending', batch = :batch, sent_at = :now"
        self._update(rows, assignments, batch=rows[0].id, now=now)

    def sent(self, rows: Rows, ref: str) -> None:
        assignments = "state = 'sent', ref = :ref, shown = :revision, batch = :batch"
        self._update(rows, assignments, ref=ref, batch=rows[0].id)

    def found(self, rows: Rows, ref: str) -> None:
        """The message arrived after all. If the rows have changed since, an edit follows."""
        self._update(rows, "state = 'sent', ref = :ref, shown = 1", ref=ref)

    def also_at(self, rows: Rows, ref: str, since: float) -> None:
        """A further message shows these pages, in a revision that is unknown. An edit follows."""
        before = self._db.last_id("outbox")
        for row in rows:
            self.put(replace(row, subject=f"copy:{ref}:{row.page}", kind=Kind.COPY, shared=None))
        copies = self._select("id > ? ORDER BY id", before)
        self.join(copies, ref, copies[0].id, since)
        self._update(copies, "shown = 1, revision = 2, repeat = 1")

    def join(self, rows: Rows, ref: str, batch: int | None, now: float) -> None:
        """Adds the rows to a message that has been sent. An edit then shows them."""
        assignments = "state = 'sent', ref = :ref, batch = :batch, sent_at = :now"
        self._update(rows, assignments, ref=ref, batch=batch, now=now)

    def edited(self, rows: Rows) -> None:
        self._update(rows, "shown = :revision")

    def uneditable(self, rows: Rows) -> None:
        """Their message can no longer be changed, so rows that it never showed are queued again."""
        with self._db.transaction():
            self._update([row for row in rows if row.shown], "shown = :revision, shared = NULL")
            self.requeue([row for row in rows if not row.shown])
            if rows[0].kind is Kind.OVERVIEW:  # as a new row, or the chat may take it for a repeat
                (latest,) = self._select("id = ?", rows[0].id)
                self._db.execute("DELETE FROM outbox WHERE id = ?", (latest.id,))
                self.put(replace(latest, repeat=False))

    def requeue(self, rows: Rows, repeat: bool = False) -> None:
        unsent = "state = 'queued', batch = NULL, ref = NULL, sent_at = NULL"
        self._update(rows, f"{unsent}, repeat = repeat OR :repeat", repeat=repeat)

    def turn_into_notice(self, rows: Rows) -> None:
        self._update(rows, "state = :state", state=Status.NOTICE)

    def unconfirmed(self, rows: Rows) -> None:
        self._update(rows, "state = 'unconfirmed', shown = revision")

    # ---- looking up ----

    def work(self, channel: str, most: int = 200) -> list[Row]:
        """Lists the rows that the chat lacks, most urgent first, then those that need an edit."""
        return self._select(_WORK, channel, most)

    def jobs(self, channel: str, most: int = 100) -> list[Job]:
        """Lists the same as `work`. A negative `most` lists all."""
        return [Job(*row) for row in self._db.execute(_JOB, (channel, most))]

    def row(self, job: Job) -> Row:
        return self._select("id = ?", job.id)[0]

    def batch(self, first_id: int | None) -> list[Row]:
        return self._select("batch = ? AND state != 'listed' ORDER BY id", first_id)

    def waiting(self, channel: str) -> list[Row]:
        return self._select(f"{_UNSENT} ORDER BY id", channel)

    def find(self, channel: str, subject: str) -> Row | None:
        return next(iter(self._select("channel = ? AND subject = ?", channel, subject)), None)

    def at_ref(self, channel: str, ref: str) -> list[Row]:
        return self._select("channel = ? AND ref = ?", channel, ref)

    def shows_a_page(self, channel: str, ref: str | None) -> bool:
        rows = self.at_ref(channel, ref or "")
        return any(
            row.page or row.kind is Kind.DIGEST or any(each.page for each in row.card.sections)
            for row in rows
        )

    def summaries_of(self, channel: str, page: str) -> list[Row]:
        """The summaries that list this page, among the latest messages about no one thread."""
        latest = (
            "SELECT id FROM outbox WHERE channel = ? AND handle IS NULL ORDER BY id DESC LIMIT ?"
        )
        where = f"id IN ({latest}) AND instr(card, ?)"
        return self._select(where, channel, LIVE_SUMMARIES, f'"page":"{page}"')

    def of_page(self, page: str | None, channel: str | None = None) -> list[Row]:
        rows = self._select("page = ? AND kind IN ('page', 'copy') ORDER BY id", page)
        return [row for row in rows if channel in (None, row.channel)]

    def latest_pages(self, channel: str, most: int) -> list[Row]:
        where = "+channel = ? AND kind = 'page' AND ref IS NOT NULL ORDER BY id DESC LIMIT ?"
        return self._select(where, channel, most)

    def latest_shared(self, channel: str, shared: str) -> Row | None:
        where = "channel = ? AND shared = ? AND state = 'sent' ORDER BY id DESC LIMIT 1"
        return next(iter(self._select(where, channel, shared)), None)

    def latest_ref(self, channel: str, handle: str | None) -> str | None:
        """Finds the latest message whose pages are all about this thread."""
        query = (
            "SELECT ref FROM outbox AS own WHERE channel = ? AND handle = ? AND kind = 'page'"
            " AND ref IS NOT NULL AND NOT EXISTS"
            " (SELECT 1 FROM outbox WHERE batch = own.batch AND handle != own.handle)"
            " ORDER BY id DESC LIMIT 1"
        )
        return self._db.value(query, channel, handle)

    def any_queued(self, channel: str, subjects: str) -> bool:
        """Whether a row waits whose subject begins so."""
        query = f"SELECT 1 FROM outbox WHERE {_UNSENT} AND instr(subject, ?) = 1"
        return bool(self._db.value(query, channel, subjects))

    def count_unconfirmed(self, channel: str, since: float) -> int:
        where = "channel = ? AND state = 'unconfirmed' AND sent_at > ?"
        return self._db.value(f"SELECT count(*) FROM outbox WHERE {where}", channel, since)

    def unsent(self, channel: str) -> int:
        return self._db.value(f"SELECT count(*) FROM outbox WHERE {_UNSENT}", channel)
