"""The tasks that other agents see, and the messages that they have sent. No words are kept."""

import json
from dataclasses import astuple, dataclass
from enum import StrEnum
from typing import Any

from .database import Database


class Fate(StrEnum):
    OPEN = "input-required"
    SENDING = "working"
    SETTLED = "completed"
    DROPPED = "canceled"
    FAILED = "failed"


@dataclass(frozen=True)
class PeerTask:
    id: str  # its page's
    handle: str
    kind: str
    fate: str
    outcome: str
    revision: int
    at: float  # of its last change


class PeerTasks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _select(self, where: str, *values: object) -> list[PeerTask]:
        rows = self._db.execute(f"SELECT * FROM peer_tasks WHERE {where}", values)
        return [PeerTask(*row) for row in rows]

    def get(self, task_id: str) -> PeerTask | None:
        return next(iter(self._select("id = ?", task_id)), None)

    def unfinished(self, handle: str) -> list[PeerTask]:
        return self._select("handle = ? AND fate IN (?, ?)", handle, Fate.OPEN, Fate.SENDING)

    def newest_first(self) -> list[PeerTask]:
        return self._select("true ORDER BY at DESC, id DESC")

    def save(self, task: PeerTask) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO peer_tasks VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(task)
        )

    def forget(self, task_id: str) -> None:
        self._db.execute("DELETE FROM peer_tasks WHERE id = ?", (task_id,))
        self._db.execute("DELETE FROM peer_messages WHERE task = ?", (task_id,))

    def forget_thread(self, handle: str) -> None:
        for task in self._select("handle = ?", handle):
            self.forget(task.id)

    def message(self, key: str) -> tuple[str, dict[str, Any] | None] | None:
        """Its digest, and its result unless that is yet to come or a crash took it."""
        row = self._db.execute(
            "SELECT digest, result FROM peer_messages WHERE key = ?", (key,)
        ).fetchone()
        return (row[0], row[1] and json.loads(row[1])) if row else None

    def keep_message(
        self, key: str, task_id: str, digest: str, result: dict[str, Any] | None = None
    ) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO peer_messages VALUES (?, ?, ?, ?)",
            (key, task_id, digest, result and json.dumps(result)),
        )
