"""Stored watches, and the receipts that make an idempotency key fire once."""

import json
from typing import Any

from pydantic import TypeAdapter

from ...supervisor.watch import Watch
from .database import Database

_WATCH = TypeAdapter(Watch)


def dump(watch: Watch) -> bytes:
    return _WATCH.dump_json(watch)


def load(checkpoint: bytes | str) -> Watch:
    return _WATCH.validate_json(checkpoint)


class Checkpoints:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Watch]:
        return [load(row[0]) for row in self._db.execute("SELECT checkpoint FROM watches")]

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
