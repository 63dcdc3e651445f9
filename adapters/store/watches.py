"""Stores the watches, and the receipts that let an idempotency key be used only once."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from ...supervisor.model.watch import Watch
from .damage import DamagedState
from .database import Table
from .records import adapter_for

FORGOTTEN_KEPT = 10_000  # besides the threads that a person has watched or unwatched
AT_ONCE = 50

_WATCH = adapter_for(Watch)


def dump(watch: Watch) -> bytes:
    return _WATCH.dump_json(watch)


def load(stored: bytes | str) -> Watch:
    return _WATCH.validate_json(stored)


def load_each(rows: Iterable[Sequence[str | bytes]]) -> Iterator[Watch]:
    try:
        yield from (load(row[0]) for row in rows)
    except ValidationError:
        raise DamagedState("a thread's record cannot be read") from None


class StoredWatches(Table):
    """A watch is stored as JSON, in the column `checkpoint`. A forgotten one leaves a stub in the
    table `remains`, so that its thread has the same handle and grant if it comes back.
    """

    def all(self) -> list[Watch]:
        return list(self.each())

    def each(self) -> Iterator[Watch]:
        return load_each(self._db.execute("SELECT checkpoint FROM watches ORDER BY number"))

    def one(self, handle: str) -> Watch:
        return next(load_each([[self.as_stored(handle) or b""]]))

    def as_stored(self, handle: str) -> bytes | None:
        query = "SELECT CAST(checkpoint AS BLOB) FROM watches WHERE number = ?"
        return self._db.value(query, int(handle[1:]))

    def next_handle(self) -> str:
        number = (self._db.get("last_handle") or 0) + 1
        self._db.set("last_handle", number)
        return f"t{number}"

    def next_task_id(self) -> str:
        number = (self._db.get("last_task") or 0) + 1
        self._db.set("last_task", number)
        return f"q{number}"

    def save(self, watch: Watch, stored: bytes, status: dict[str, Any] | None) -> None:
        names = int(watch.handle[1:]), watch.host, watch.thread_id
        query = "INSERT OR REPLACE INTO watches VALUES (?, ?, ?, ?, ?)"
        self._db.execute(query, (*names, stored.decode(), status and json.dumps(status)))

    def forget(self, stub: Watch) -> None:
        stored = _WATCH.dump_json(stub, exclude_defaults=True).decode()
        self._db.execute("DELETE FROM watches WHERE number = ?", (int(stub.handle[1:]),))
        query = "INSERT OR REPLACE INTO remains VALUES (NULL, ?, ?, ?, ?, ?)"
        self._db.execute(query, (stub.host, stub.thread_id, stub.handle, stub.binding, stored))
        self.drop_old_receipts(stub)

    def stub(self, host: str, thread_id: str) -> Watch | None:
        query = "SELECT checkpoint FROM remains WHERE host = ? AND thread_id = ?"
        return load(stored) if (stored := self._db.value(query, host, thread_id)) else None

    def take_stub(self, host: str, thread_id: str) -> Watch | None:
        if stub := self.stub(host, thread_id):
            query = "DELETE FROM remains WHERE host = ? AND thread_id = ?"
            self._db.execute(query, (host, thread_id))
        return stub

    def prune_stubs(self) -> Iterator[None]:
        """Drops the oldest stubs. Yields between slices."""
        query = (
            "SELECT id, handle FROM remains WHERE binding = 'rule'"
            " ORDER BY id DESC LIMIT ? OFFSET ?"
        )
        while rows := self._db.execute(query, (AT_ONCE, FORGOTTEN_KEPT)).fetchall():
            with self._db.transaction():
                for number, handle in rows:
                    self._db.execute("DELETE FROM remains WHERE id = ?", (number,))
                    self._db.execute("DELETE FROM receipts WHERE handle = ?", (handle,))
            yield

    def drop_old_receipts(self, watch: Watch) -> None:
        query = "DELETE FROM receipts WHERE handle = ? AND attempt < ?"
        self._db.execute(query, (watch.handle, watch.attempt.number))

    def receipt(self, watch: Watch, key: str) -> dict[str, Any] | None:
        query = "SELECT envelope FROM receipts WHERE handle = ? AND attempt = ? AND key = ?"
        return json.loads(self._db.value(query, watch.handle, watch.attempt.number, key) or "null")

    def keep_receipt(self, watch: Watch, key: str, envelope: dict[str, Any]) -> None:
        query = "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)"
        self._db.execute(query, (watch.handle, watch.attempt.number, key, json.dumps(envelope)))
