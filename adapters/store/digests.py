"""Stores which pages a digest counts. They stay rows of the outbox, in the state `listed`."""

import secrets
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..messages import Card
from .database import Table
from .outbox import CLOSED, DEFERRED, TOPIC, Entry, Job, Kind, Outbox, Priority, Row

_NEVER_BEHIND = 2**62  # as `shown`: however the page changes, only its digest needs an edit
_LISTED = "batch = ? AND state = 'listed'"
# The open pages that a chat has been shown lately.
_LATELY = (
    "id > max(:after, (SELECT max(id) FROM outbox) - 1000) AND +channel = :channel"
    f" AND kind = 'page' AND state = 'sent' AND sent_at > :since AND NOT {CLOSED}"
)


class Listed(NamedTuple):
    id: int
    handle: str | None
    page: str
    title: str
    topic: str
    closed: bool
    priority: int
    first_button: str | None

    @property
    def is_a_failure(self) -> bool:
        return self.priority in (Priority.URGENT, Priority.URGENT + DEFERRED)


class Digests(Table):
    def begin(self, channel: str, jobs: Sequence[Job]) -> int:
        """Queues a digest in place of these pages, and returns its id."""
        subject, priority = f"digest:{secrets.token_hex(8)}", min(job.priority for job in jobs)
        with self._db.transaction():
            entry = Entry(channel, subject, Kind.DIGEST, priority, Card(()), silent=True)
            Outbox(self._db).put(entry)
            digest = self._db.last_id("outbox")
            repeat = any(job.repeat for job in jobs)
            self._db.execute("UPDATE outbox SET repeat = ? WHERE id = ?", (repeat, digest))
            self.add(digest, jobs)
        return digest

    def add(self, digest: int, jobs: Sequence[Job]) -> None:
        ids = ", ".join(str(job.id) for job in jobs)
        listing = "UPDATE outbox SET state = 'listed', batch = ?, shown = ?"
        rings = f"SELECT 1 FROM outbox WHERE id IN ({ids}) AND NOT (silent OR {CLOSED})"
        changed = f"revision = revision + 1, silent = silent AND NOT EXISTS ({rings})"
        # The parts of a long plan come again when the plan is shown.
        parts = (
            "SELECT part.id FROM outbox AS page JOIN outbox AS part USING (channel)"
            f" WHERE page.id IN ({ids}) AND part.state = 'queued'"
            " AND part.subject BETWEEN page.subject || ':' AND page.subject || ';'"
        )
        with self._db.transaction():
            self._db.execute(f"{listing} WHERE id IN ({ids})", (digest, _NEVER_BEHIND))
            self._db.execute(f"UPDATE outbox SET {changed} WHERE id = ?", (digest,))
            self._db.execute(f"DELETE FROM outbox WHERE id IN ({parts})")

    def count_earlier(self, channel: str, shared: str, after: int, since: float) -> int:
        query = f"SELECT count(*) FROM outbox WHERE {_LATELY} AND shared = :shared"
        values = {"channel": channel, "shared": shared, "after": after, "since": since}
        return self._db.execute(query, values).fetchone()[0]

    def add_earlier(
        self, digest: int, channel: str, topics: Collection[str], after: int, since: float
    ) -> None:
        """Also counts the storm's first pages, which keep their own messages."""
        same = "channel, priority, card, handle, page, silent"
        query = (
            f"INSERT INTO outbox ({same}, subject, kind, state, batch, shown)"
            f" SELECT {same}, 'listed:' || :digest || ':' || id, 'copy', 'listed', :digest,"
            f" {_NEVER_BEHIND} FROM outbox WHERE {_LATELY} AND {TOPIC} = :topic"
        )
        values = {"digest": digest, "channel": channel, "after": after, "since": since}
        for topic in topics:
            self._db.execute(query, values | {"topic": topic})

    def replace(self, lost: Row) -> None:
        """Hands the open pages of a digest that can no longer be edited to a new one."""
        subject = f"digest:{secrets.token_hex(8)}"
        entry = Entry(lost.channel, subject, Kind.DIGEST, lost.priority, Card(()), silent=True)
        if not all(each.closed for each in self.listed(lost.id)):
            Outbox(self._db).put(entry)
            query = f"UPDATE outbox SET batch = ? WHERE {_LISTED}"
            self._db.execute(query, (self._db.last_id("outbox"), lost.id))

    def undo_unsent(self, channel: str) -> None:
        """Queues the pages of the digests that a chat lacks, in place of those."""
        unsent = "SELECT id FROM outbox WHERE channel = ? AND kind = 'digest' AND state != 'sent'"
        queued = "state = 'queued', batch = NULL, shown = 0"
        query = f"UPDATE outbox SET {queued} WHERE state = 'listed' AND batch IN ({unsent})"
        self._db.execute(query, (channel,))
        self._db.execute(f"DELETE FROM outbox WHERE id IN ({unsent})", (channel,))

    def has_open(self, digest: int, topic: str) -> bool:
        query = f"SELECT 1 FROM outbox WHERE {_LISTED} AND NOT {CLOSED} AND {TOPIC} = ?"
        return bool(self._db.value(f"{query} ORDER BY id DESC", digest, topic))

    def listed(self, digest: int) -> list[Listed]:
        """The most urgent first, and of those the earliest."""
        title, button = "'$.sections[0].text'", "'$.buttons[0][0].label'"
        columns = f"id, handle, page, json_extract(card, {title}), {TOPIC}, {CLOSED}, priority"
        columns += f", json_extract(card, {button})"
        query = f"SELECT {columns} FROM outbox WHERE {_LISTED} ORDER BY priority, kind, id"
        return [Listed(*row) for row in self._db.execute(query, (digest,))]

    def times_shown(self, channel: str, page: str) -> int:
        where = "page = ? AND +channel = ? AND kind IN ('page', 'copy') AND state != 'listed'"
        return self._db.value(f"SELECT count(*) FROM outbox WHERE {where}", page, channel)
