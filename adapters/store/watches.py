"""Stored watches, and the receipts that make an idempotency key fire once."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ...supervisor.model.watch import Watch
from .damage import DamagedState
from .database import Database

REMAINS_KEPT = 10_000  # besides those of threads that a person has watched or unwatched
AT_ONCE = 50

_WATCH = TypeAdapter(Watch)


def dump(watch: Watch) -> bytes:
    return _WATCH.dump_json(watch)


def load(checkpoint: bytes | str) -> Watch:
    return _WATCH.validate_json(checkpoint)


def load_all(rows: Iterable[Sequence[str]]) -> list[Watch]:
    try:
        return [load(row[0]) for row in rows]
    except ValidationError:
        raise DamagedState("a thread's record cannot be read") from None


class StoredWatches:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Watch]:
        return load_all(self._db.execute("SELECT checkpoint FROM watches"))

    def next_handle(self) -> str:
        number = (self._db.get("last_handle") or 0) + 1
        self._db.set("last_handle", number)
        return f"t{number}"

    def save(self, watch: Watch, checkpoint: bytes, status: dict[str, Any] | None) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO watches VALUES (?, ?, ?, ?, ?)",
            (
                int(watch.handle[1:]),
                watch.host,
                watch.thread_id,
                checkpoint.decode(),
                status and json.dumps(status),
            ),
        )

    def forget(self, remains: Watch) -> None:
        handle = remains.handle
        self._db.execute("DELETE FROM watches WHERE number = ?", (int(handle[1:]),))
        self._db.execute(
            "INSERT OR REPLACE INTO remains VALUES (NULL, ?, ?, ?, ?, ?)",
            (
                remains.host,
                remains.thread_id,
                handle,
                remains.binding,
                _WATCH.dump_json(remains, exclude_defaults=True).decode(),
            ),
        )
        self._drop_receipts(handle, before_attempt=remains.attempt.number)

    def remains(self, host: str, thread_id: str) -> Watch | None:
        query = "SELECT checkpoint FROM remains WHERE host = ? AND thread_id = ?"
        row = self._db.execute(query, (host, thread_id)).fetchone()
        return load(row[0]) if row else None

    def take_remains(self, host: str, thread_id: str) -> Watch | None:
        if remains := self.remains(host, thread_id):
            query = "DELETE FROM remains WHERE host = ? AND thread_id = ?"
            self._db.execute(query, (host, thread_id))
        return remains

    def prune(self, watches: list[Watch]) -> Iterator[None]:
        """Drops the keys of earlier attempts, and the oldest remains. Yields between slices."""
        retried = [watch for watch in watches if watch.attempt.number > 1]
        for first in range(0, len(retried), AT_ONCE):
            with self._db.transaction():
                for watch in retried[first : first + AT_ONCE]:
                    self._drop_receipts(watch.handle, before_attempt=watch.attempt.number)
            yield
        query = (
            "SELECT id, handle FROM remains WHERE binding = 'rule'"
            " ORDER BY id DESC LIMIT ? OFFSET ?"
        )
        while rows := self._db.execute(query, (AT_ONCE, REMAINS_KEPT)).fetchall():
            with self._db.transaction():
                for number, handle in rows:
                    self._db.execute("DELETE FROM remains WHERE id = ?", (number,))
                    self._db.execute("DELETE FROM receipts WHERE handle = ?", (handle,))
            yield

    def _drop_receipts(self, handle: str, before_attempt: int) -> None:
        query = "DELETE FROM receipts WHERE handle = ? AND attempt < ?"
        self._db.execute(query, (handle, before_attempt))

    def receipt(self, watch: Watch, key: str) -> dict[str, Any] | None:
        row = self._db.execute(
            "SELECT envelope FROM receipts WHERE handle = ? AND attempt = ? AND key = ?",
            (watch.handle, watch.attempt.number, key),
        ).fetchone()
        return json.loads(row[0]) if row else None

    def keep_receipt(self, watch: Watch, key: str, envelope: dict[str, Any]) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)",
            (watch.handle, watch.attempt.number, key, json.dumps(envelope)),
        )
